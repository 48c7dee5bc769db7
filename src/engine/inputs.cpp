#include "engine/inputs.h"

#include <fmt/format.h>

#include "base/text.h"
#include "data/files.h"
#include "report/progress.h"

namespace ag {

CheckedFiles check_files(std::vector<std::filesystem::path> paths, const Model& model, bool with_target,
                         std::string_view owner) {
  CheckedFiles files{.paths = std::move(paths)};
  for (const std::filesystem::path& path : files.paths) {
    const VolumeSource source(path, model.config, with_target);
    source.require_channels(model.inputs, model.target_channels(), owner);
    files.extents.push_back(source.extent());
    files.volumes.push_back(source.volumes());
    files.volume_bytes.push_back(source.bytes());
  }
  return files;
}

CheckedFiles check_files(std::span<const std::string> arguments, const Model& model, bool with_target) {
  std::vector<PathSpec> specs;
  specs.reserve(arguments.size());
  for (const std::string& file : arguments) specs.push_back({.text = file});
  return check_files(find_files(specs, model.config.data, "FILE"), model, with_target, "the model");
}

Volume read_volume(const VolumeSource& source, int index) {
  Volume volume = source.read(index);
  if (volume.missing > 0) {
    note(fmt::format("{}: {} with a missing or non-finite input left out", volume.name,
                     count_of(volume.missing, "voxel")));
  }
  return volume;
}

}  // namespace ag
