// Finding, checking and reading the files that a command works on.
#pragma once

#include "data/volume_source.h"
#include "engine/model_file.h"

namespace ag {

// Files whose datasets are known to be there and to suit a model. Nothing large has been read yet.
struct CheckedFiles {
  std::vector<std::filesystem::path> paths;
  std::vector<Extent> extents;
  std::vector<int> volumes;
  std::vector<size_t> volume_bytes;
};

// `owner` is whose channel counts the files must match, for messages.
CheckedFiles check_files(std::vector<std::filesystem::path> paths, const Model& model, bool with_target,
                         std::string_view owner);

// For the FILE arguments of a command.
CheckedFiles check_files(std::span<const std::string> arguments, const Model& model, bool with_target);

Volume read_volume(const VolumeSource& source, int index);

}  // namespace ag
