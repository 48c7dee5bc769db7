#include "inputs/inputs.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/profiler.h"
#include "base/text.h"
#include "data/files.h"
#include "data/forecast_time.h"
#include "data/samples.h"
#include "model/private_names.h"

namespace ag {
namespace {

// A warning, or nothing. Refuses if the model would be given its history from the wrong times.
std::string time_step_warning(const VolumeFile& file, const Model& model) {
  const DataConfig& data = model.config->data;
  const std::vector<TimeStep>& steps = file.timeline().time_steps();
  if (!model.time_step) return {};
  const auto own = std::ranges::find_if(steps, std::bind_front(&TimeStep::differs_from, *model.time_step));
  if (own == steps.end()) return {};
  if (data.longest_lag() > 0) {
    refuse("{}: its time step is {}, but the model's data.history counts steps of {}", file.path().string(),
           own->describe(), model.time_step->describe());
  }
  return fmt::format("warning: {}: the model forecasts {} ahead, but {} {} later, which is {}",
                     file.path().string(), model.time_step->describe(data.lead),
                     file.targets().empty() ? "the output's times are" : "is scored against",
                     count_of(data.lead, "time step"), own->describe(data.lead));
}

bool has_forcing(const VolumeFile& file) {
  const std::span<const InputChannel> channels = file.lagged_channels();
  size_t first = 0;
  for (const Field& input : file.inputs()) {
    const size_t end = first + input.channels() * (input.steps() > 0 ? file.data().lags().size() : 1);
    for (size_t c = first; input.steps() > 0 && c < std::min(end, channels.size()); ++c) {
      if (channels[c].output == InputChannel::kNone) return true;
    }
    first = end;
  }
  return file.has_changing_scalars();
}

// The checked file, and any notes about it. This may run in a child process, which cannot reach the log.
std::pair<BatchFile, std::vector<std::string>> check_file(const std::filesystem::path& path,
                                                          const Model& model, const Reading& reading) {
  BatchFile checked{.path = path};
  std::vector<std::string> notes;
  checked.error = input_error_of([&] {
    const VolumeFile file(checked.path, reading);
    file.require_channels(model.inputs, model.target_channels(), "the model");
    checked.volumes = file.volumes();
    checked.samples = file.samples();
    checked.has_forcing = has_forcing(file);
    checked.shape.extent = file.extent();
    for (const Field* field : file.fields())
      checked.shape.stores.emplace_back(field->grain(), field->stored_voxel_bytes());
    checked.shape.is_stream = std::ranges::any_of(file.fields(), &Field::is_decoded_whole);
    checked.spacing = file.first_input().spacing();
    checked.directions = file.directions();
    checked.orientation = file.orientation();
    checked.predicted_as = file.first_input().dataset().predicted_as();
    checked.stamps = file.stamps();
    for (const storage::FileStamp& stamp : checked.stamps) {
      if (stamp.path() != checked.path) checked.companions.push_back(stamp.path());
    }
    notes = file.pairing_notes();
    const std::string warning = time_step_warning(file, model);
    checked.has_other_time_step = !warning.empty();
    // Where the lead is known in seconds, a prediction's times are right whatever the file's steps.
    if (reading.with_target || !model.lead_seconds) notes.push_back(warning);
  });
  std::erase(notes, "");
  return {checked, notes};
}

void warn_of_unknown_direction(std::span<const BatchFile> files, const Model& model, const Log& log) {
  const auto descends = [](const BatchFile& file) {
    return !file.directions.is_anatomical &&
           std::ranges::count(file.directions.along, Direction::descending) > 0;
  };
  const auto found = std::ranges::find_if(files, descends);
  if (model.config->data.direction || found == files.end()) return;
  log.note(fmt::format(
      "warning: {} has a descending axis, and this model does not record which way its training files ran, "
      "so files are read as they are stored; to have them reversed where needed, pass `overrides` "
      "data.direction",
      found->path.string()));
}

// Where only one of the model and a file knows its orientation, a guess at the other could swap left and
// right unseen. A scan in RAS is no exception, since the model's arrays may have lain in any way.
void require_known_orientation(std::span<const BatchFile> files, const Model& model) {
  if (!model.config->data.orientation.empty()) return;
  const auto found = std::ranges::find_if(files, [&](const BatchFile& file) {
    return file.error.empty() && file.directions.is_anatomical != model.is_anatomical;
  });
  if (found == files.end()) return;
  if (model.is_anatomical) {
    refuse(
        "{}: it does not state how it lies in the body, and the model's training files did. Say towards "
        "which sides its x, y and z run: for left, posterior and superior, pass `overrides` "
        "data.orientation=LPS",
        found->path.string());
  }
  refuse(
      "{}: it lies in the body as {}, but the model's training files did not state how they lay. Say towards "
      "which sides their x, y and z ran: for right, anterior and superior, pass `overrides` "
      "data.orientation=RAS. If they kept the order in which such files are stored, pass `overrides` "
      "data.orientation=stored",
      found->path.string(), found->orientation);
}

}  // namespace

void BatchFile::fail(std::string_view cause, const Log& log) {
  error = fmt::format("{}: {}", path.string(), cause);
  log.note("error: " + error);
}

std::vector<std::filesystem::path> find_arguments(std::span<const std::string> arguments,
                                                  const DataConfig& data, const Log& log) {
  std::vector<PathSpec> specs;
  specs.reserve(arguments.size());
  for (const std::string& file : arguments) specs.push_back({.text = file});
  return find_files(specs, data, "FILE", log);
}

std::vector<BatchFile> check_files(std::span<const std::string> arguments, const Model& model,
                                   const Reading& reading, const Context& context) {
  const Ranks& ranks = context.ranks;
  const Log& log = context.log;
  const ProfileScope scope(context.profiler, Phase::reading);
  std::vector<std::filesystem::path> paths;
  if (reading.samples) paths = reading.samples->names_for("files");
  if (paths.empty()) {
    require_file_names(model.config->data, reading.with_target);
    if (ranks.leads()) paths = find_arguments(arguments, model.config->data, log);
  }
  paths = ranks.all_gather(paths).front();
  std::vector<BatchFile> files(paths.size());
  std::vector<size_t> own;
  for (size_t i = ranks.rank(); i < files.size(); i += ranks.size()) own.push_back(i);
  // Some damage makes the HDF5 library crash, or loop for ever, as it reads a file's attributes.
  const auto check = [&](size_t i) { return pack(check_file(paths[own[i]], model, reading)); };
  std::vector<std::optional<std::string>> outcomes;
  if (context.isolate) outcomes = context.isolate(own.size(), check);
  while (outcomes.size() < own.size()) outcomes.emplace_back(check(outcomes.size()));
  for (size_t i = 0; i < own.size(); ++i) {
    const std::filesystem::path& path = paths[own[i]];
    BatchFile& file = files[own[i]];
    if (!outcomes[i]) {
      file = {.path = path,
              .error = path.string() + ": it may be damaged, since opening it crashed or never ended"};
      continue;
    }
    std::vector<std::string> notes;
    unpack_into(*outcomes[i], file, notes);
    for (const std::string& note : notes) log.unmuted().note(note);
  }
  ranks.complete(files);
  std::vector<std::string> problems;
  for (const BatchFile& file : files) {
    if (!file.error.empty()) problems.push_back(file.error);
  }
  if (problems.size() == files.size()) refuse_problems(problems);
  for (const std::string& problem : problems) log.note("error: " + problem);
  require_known_orientation(files, model);
  warn_of_unknown_direction(files, model, log);
  return files;
}

void refuse_problems(std::vector<std::string> problems) {
  std::erase(problems, "");
  problems.erase(std::unique(problems.begin(), problems.end()), problems.end());
  if (problems.size() == 1) throw InputError(problems.front());
  if (!problems.empty()) refuse("{} problems:\n  {}", problems.size(), fmt::join(problems, "\n  "));
}

void note_missing(const std::filesystem::path& file, int64_t voxels, const Log& log) {
  if (voxels == 0) return;
  log.note(fmt::format("{}: {} with a missing or non-finite input left out", file.string(),
                       count_of(voxels, "voxel")));
}

}  // namespace ag
