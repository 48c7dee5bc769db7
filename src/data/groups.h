// Files that have a group for each sample, whose datasets a config names as in "*/raw".
#pragma once

#include "config/config.h"
#include "storage/container.h"

namespace ag {

// Whether the spec has a star that stands for a part of several datasets' names.
bool is_group_pattern(const storage::Container& file, const std::string& spec);

// What the star stands for in each sample, with numbers in their order. Empty if no dataset has one. Refuses
// a pattern that matches nothing.
std::vector<std::string> groups_in(const storage::Container& file, const DataConfig& data, bool with_target);

std::string in_group(std::string pattern, const std::string& group);

}  // namespace ag
