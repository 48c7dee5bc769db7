#include "inputs/inputs.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/isolation.h"
#include "base/limits.h"
#include "base/profiler.h"
#include "base/progress.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "data/files.h"
#include "data/forecast_time.h"
#include "model/private_names.h"

namespace ag {
namespace {

void warn_of_other_time_step(const VolumeFile& file, const Model& model) {
  const std::optional<double> own = seconds_in_steps(file.coordinate('t'), model.config.data.lead);
  if (!own || !model.lead_seconds || same_duration(*own, *model.lead_seconds)) return;
  note(fmt::format(
      "warning: {}: the model forecasts {:.6g} s ahead, but is scored against {} later, which is {:.6g} s",
      file.path().string(), *model.lead_seconds, count_of(model.config.data.lead, "time step"), *own));
}

BatchFile check_file(const std::filesystem::path& path, const Model& model, const Reading& reading) {
  BatchFile checked{.path = path};
  checked.error = input_error_of([&] {
    const VolumeFile file(checked.path, reading);
    file.require_channels(model.inputs, model.target_channels(), "the model");
    checked.volumes = file.volumes();
    checked.shape.extent = file.extent();
    for (const Field* field : file.fields())
      checked.shape.stores.emplace_back(field->grain(), field->stored_voxel_bytes());
    checked.directions = file.directions();
    checked.stamps = file.stamps();
    for (const io::FileStamp& stamp : checked.stamps) {
      if (stamp.path() != checked.path) checked.companions.push_back(stamp.path());
    }
    if (reading.with_target) warn_of_other_time_step(file, model);
  });
  return checked;
}

void warn_of_unknown_direction(std::span<const BatchFile> files, const Model& model) {
  const auto descends = [](const BatchFile& file) {
    return std::ranges::count(file.directions, Direction::descending) > 0;
  };
  const auto found = std::ranges::find_if(files, descends);
  if (model.config.data.direction || found == files.end()) return;
  note(fmt::format(
      "warning: {} has a descending axis, and this model does not record which way its training files ran, "
      "so "
      "files are read as they are stored; to have them reversed where needed, pass --set data.direction",
      found->path.string()));
}

}  // namespace

void BatchFile::fail(std::string_view cause) {
  error = fmt::format("{}: {}", path.string(), cause);
  note("error: " + error);
}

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
  std::vector<size_t> own;
  for (size_t i = cluster::rank(); i < files.size(); i += cluster::size()) own.push_back(i);
  // Some damage makes the HDF5 library crash, or loop for ever, as it reads a file's attributes.
  const auto outcomes = run_isolated(own.size(), kMostSecondsToOpen, [&](size_t i) {
    return pack(check_file(paths[own[i]], model, reading));
  });
  for (size_t i = 0; i < own.size(); ++i) {
    const std::filesystem::path& path = paths[own[i]];
    files[own[i]] = outcomes[i]
                        ? unpack<BatchFile>(*outcomes[i])
                        : BatchFile{.path = path,
                                    .error = path.string() +
                                             ": it may be damaged, since opening it crashed or never ended"};
  }
  cluster::complete(files);
  std::vector<std::string> problems;
  for (const BatchFile& file : files) {
    if (!file.error.empty()) problems.push_back(file.error);
  }
  if (problems.size() == files.size()) refuse_problems(problems);
  for (const std::string& problem : problems) note("error: " + problem);
  warn_of_unknown_direction(files, model);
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
