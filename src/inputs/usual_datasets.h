// The names that people give the datasets of a file.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace ag {

// The likeliest first.
using UsualNames = std::vector<std::string>;
extern const UsualNames kInputNames;
extern const UsualNames kTargetNames;
extern const UsualNames kMaskNames;

// Without its groups, and in lower case.
std::string base_name_of(const std::string& dataset);

// In any group, and in either case. Empty unless one alone has the likeliest name that occurs.
std::string dataset_named(std::span<const std::string> datasets, const UsualNames& names);

// Whether a dataset has one of the names, and whether it lies within a group that has.
bool is_called(const std::string& dataset, const UsualNames& names);
bool lies_in_group_called(const std::string& dataset, const UsualNames& names);

}  // namespace ag
