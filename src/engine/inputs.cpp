#include "engine/inputs.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "data/files.h"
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
  std::vector<BatchFile> files;
  std::vector<std::string> problems;
  for (const std::filesystem::path& path : find_arguments(arguments, model.config.data)) {
    BatchFile& checked = files.emplace_back(BatchFile{.path = path});
    problems.push_back(checked.error = input_error_of([&] {
                         const VolumeFile file(path, reading);
                         file.require_channels(model.inputs, model.target_channels(), "the model");
                         checked.volumes = file.volumes();
                         checked.shape.extent = file.extent();
                         for (const Field* field : file.fields()) {
                           checked.shape.stores.emplace_back(field->grain(), field->stored_voxel_bytes());
                           if (field->dataset().file() != path)
                             checked.companions.push_back(field->dataset().file());
                         }
                       }));
  }
  if (std::ranges::none_of(files, &BatchFile::is_pending)) refuse_problems(problems);
  for (const std::string& problem : problems) {
    if (!problem.empty()) note("error: " + problem);
  }
  return files;
}

std::string input_error_of(const std::function<void()>& body) {
  try {
    body();
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

void refuse_problems(std::vector<std::string> problems) {
  std::erase(problems, "");
  problems.erase(std::unique(problems.begin(), problems.end()), problems.end());
  if (problems.size() == 1) throw InputError(problems.front());
  if (!problems.empty()) refuse("{} problems:\n  {}", problems.size(), fmt::join(problems, "\n  "));
}

void note_missing(const Volume& volume) {
  if (volume.survey.missing == 0) return;
  note(fmt::format("{}: {} with a missing or non-finite input left out", volume.name,
                   count_of(volume.survey.missing, "voxel")));
}

}  // namespace ag
