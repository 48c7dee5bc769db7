#pragma once

#include <span>

#include "base/log.h"
#include "config/config.h"

namespace ag {

// Whether the name is one that `predict` gives, such as "scan_predictions.h5".
bool is_named_as_predictions(const std::filesystem::path& file);

// Refuses to replace a file of arrays, or a folder, that the program did not write, since it may be someone's
// data.
void require_no_data(const std::filesystem::path& output);

// The path itself if it exists, and else what it matches as a glob. Folders stay folders.
std::vector<std::filesystem::path> paths_matching(const PathSpec& spec);

// The files that paths, folders and globs stand for, each once and in a fixed order. Folders and globs leave
// out the program's own outputs. A case of several files comes once, as the file of its first input. `what`
// names the list in messages.
std::vector<std::filesystem::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                              std::string_view what, const Log& log = {});

}  // namespace ag
