#include "engine/inputs.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/profiler.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "data/files.h"
#include "engine/private_names.h"
#include "report/progress.h"

namespace ag {

std::vector<std::filesystem::path> find_arguments(std::span<const std::string> arguments,
                                                  const DataConfig& data) {
  std::vector<PathSpec> specs;
  specs.reserve(arguments.size());
  for (const std::string& file : arguments) specs.push_back({.text = file});
  return find_files(specs, data, "FILE");
}

std::vector<BatchFile> check_files(std::span<const std::string> arguments, const Model& model,
                                   const Reading& reading) {
  require_file_names(model.config.data, reading.with_target);
  const Busy busy(Phase::reading);
  std::vector<std::filesystem::path> paths;
  if (cluster::leads()) paths = find_arguments(arguments, model.config.data);
  paths = cluster::all_gather(paths).front();
  std::vector<BatchFile> files(paths.size());
  for (size_t i = cluster::rank(); i < files.size(); i += cluster::size()) {
    BatchFile& checked = files[i] = {.path = paths[i]};
    checked.error = input_error_of([&] {
      const VolumeFile file(checked.path, reading);
      file.require_channels(model.inputs, model.target_channels(), "the model");
      checked.volumes = file.volumes();
      checked.shape.extent = file.extent();
      for (const Field* field : file.fields()) {
        checked.shape.stores.emplace_back(field->grain(), field->stored_voxel_bytes());
        if (field->dataset().file() != checked.path) checked.companions.push_back(field->dataset().file());
      }
    });
  }
  cluster::complete(files);
  std::vector<std::string> problems;
  for (const BatchFile& file : files) {
    if (!file.error.empty()) problems.push_back(file.error);
  }
  if (problems.size() == files.size()) refuse_problems(problems);
  for (const std::string& problem : problems) note("error: " + problem);
  return files;
}

void refuse_problems(std::vector<std::string> problems) {
  std::erase(problems, "");
  problems.erase(std::unique(problems.begin(), problems.end()), problems.end());
  if (problems.size() == 1) throw InputError(problems.front());
  if (!problems.empty()) refuse("{} problems:\n  {}", problems.size(), fmt::join(problems, "\n  "));
}

void note_missing(const std::filesystem::path& file, int64_t voxels) {
  if (voxels == 0) return;
  note(fmt::format("{}: {} with a missing or non-finite input left out", file.string(),
                   count_of(voxels, "voxel")));
}

}  // namespace ag
