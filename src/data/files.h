#pragma once

#include <span>

#include "config/config.h"

namespace ag {

inline constexpr std::string_view kPredictionsSuffix = "_predictions.h5";

// The files that paths, folders and globs stand for, each once and in a fixed order. Folders and globs leave
// out the program's own predictions, and files that only hold another file's datasets (see DataConfig's
// "{stem}"). `what` names the list in messages.
std::vector<std::filesystem::path> find_files(std::span<const PathSpec> specs, const DataConfig& data,
                                              std::string_view what);

// Where a dataset of the volume in `file` is: "name", or "other.h5:/name" for a file beside it.
struct DatasetAddress {
  DatasetAddress(const std::filesystem::path& volume_file, const std::string& spec);

  std::filesystem::path file;
  std::string name;
};

}  // namespace ag
