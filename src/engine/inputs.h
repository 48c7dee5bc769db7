// Finding, checking and reading the files that a command works on.
#pragma once

#include "data/volume_source.h"
#include "engine/device.h"
#include "engine/model_file.h"

namespace ag {

// What `evaluate` and `predict` are given.
struct ModelRequest {
  std::filesystem::path model;
  std::vector<std::string> files;
  std::vector<std::string> overrides;
  DeviceOptions device;
  std::optional<Extent> tile;
};

// Files whose datasets are known to be there and to suit a model. Nothing large has been read yet.
struct CheckedFiles {
  std::vector<std::filesystem::path> paths;
  std::vector<Extent> extents;
  std::vector<size_t> bytes;
};

// `owner` is whose channel counts the files must match, for messages.
CheckedFiles check_files(std::vector<std::filesystem::path> paths, const Model& model, bool with_target,
                         std::string_view owner);
CheckedFiles check_files(const ModelRequest& request, const Model& model, bool with_target);

Volume read_volume(const std::filesystem::path& file, const DataConfig& data, bool with_target);

}  // namespace ag
