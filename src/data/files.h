#pragma once

#include <span>

#include "config/config.h"

namespace ag {

// Whether the name is one that `predict` gives, such as "scan_predictions.h5".
bool is_named_as_predictions(const std::filesystem::path& file);

// Refuses to replace a file of arrays, or a folder, that the program did not write, since it may be someone's
// data.
void require_no_data(const std::filesystem::path& output);

// The files that paths, folders and globs stand for, each once and in a fixed order. Folders and globs leave
// out the program's own outputs. A file that holds datasets of another one in the list (see DataConfig's
// "{stem}") is left out. `what` names the list in messages.
std::vector<std::filesystem::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                              std::string_view what);

}  // namespace ag
