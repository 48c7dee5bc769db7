#include "train/checkpoint.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "config/reader.h"
#include "config/writer.h"
#include "kernels/math/random.h"
#include "model/stored_arrays.h"
#include "storage/digest.h"

namespace ag {
namespace {

constexpr std::array<const char*, Training::kStateArrays> kStateNames{
    "/state/weights", "/state/last_good", "/state/first_moment", "/state/second_moment", "/state/average"};

// Calls body(dataset name, number).
template <class AnyCheckpoint, class Body>
void for_each_number(AnyCheckpoint& checkpoint, const Body& body) {
  auto& state = checkpoint.state;
  body("/progress/steps", state.steps);
  body("/progress/best_step", state.best_step);
  body("/progress/stale", state.stale);
  body("/progress/seconds", state.seconds);
  body("/schedule/done", state.done);
  body("/schedule/rate", state.rate);
  body("/schedule/replanned_step", state.replanning.step);
  body("/schedule/replanned_done", state.replanning.done);
  body("/schedule/replanned_rate", state.replanning.rate);
  body("/data/validation_voxels", checkpoint.validation_voxels);
}

std::vector<std::string> changed_keys(const Config& before, Config now) {
  // Files are known by their contents, and these may change.
  now.data.train = before.data.train;
  now.data.validation = before.data.validation;
  now.data.class_names = before.data.class_names;
  now.tile = before.tile;
  now.clean_up = before.clean_up;
  const TrainConfig& old = before.train;
  TrainConfig& train = now.train;
  std::tie(train.steps, train.max_seconds, train.patience, train.checkpoint_every) =
      std::tie(old.steps, old.max_seconds, old.patience, old.checkpoint_every);

  std::vector<std::string> changes;
  const std::vector<ConfigLine> earlier = lines_of(before, ".");
  for (size_t i = 0; const ConfigLine& line : lines_of(now, ".")) {
    const auto shown = [](const std::string& text) { return text.empty() ? "unset" : text; };
    if (const std::string& value = earlier[i++].value; value != line.value) {
      changes.push_back(fmt::format("{} was {}, and is {}", line.key, shown(value), shown(line.value)));
    }
  }
  return changes;
}

std::vector<int64_t> digests_of(const TrainingSet& set, bool as_float32) {
  std::vector<int64_t> digests;
  for (const std::vector<Volume>* volumes : {&set.train, &set.all_validation()}) {
    for (const Volume& volume : *volumes) {
      const Survey& survey = volume.survey;
      const uint64_t values =
          math::derive_key(survey.input_digest - (as_float32 ? survey.input_rounding : 0),
                           survey.target_digest - (as_float32 ? survey.target_rounding : 0));
      const uint64_t digest = storage::add_to_digest(values + (volumes == &set.train ? 0 : 1),
                                                     std::as_bytes(std::span(volume.extent)));
      const Spacing spacing = volume.spacing.value_or(kUnitCubes);
      digests.push_back(
          static_cast<int64_t>(storage::add_to_digest(digest, std::as_bytes(std::span(spacing)))));
    }
  }
  return digests;
}

std::vector<std::string> changed_data(const Checkpoint& checkpoint, const TrainingSet& set) {
  std::vector<int64_t> before = checkpoint.digests;
  std::vector<int64_t> now = digests_of(set, checkpoint.is_format_1);
  // Format 1 knows only the part of a thinned validation set that it chose. The best weights are scored again
  // on resuming, so another part does no harm. It also counted the voxels outside a mask's box.
  int64_t voxels = 0;
  for (const Volume& volume : set.all_validation()) voxels += volume.file_voxels();
  if (checkpoint.is_format_1 && voxels > set.validation_voxels) {
    now.resize(set.train.size());
    before.resize(std::min(before.size(), now.size()));
  }
  if (now == before) return {};
  const std::set known(before.begin(), before.end());
  std::vector<std::string> names;
  for (size_t i = 0; i < now.size(); ++i) {
    if (!known.contains(now[i]))
      names.push_back(
          (i < set.train.size() ? set.train[i] : set.all_validation()[i - set.train.size()]).name);
  }
  std::vector<std::string> changes;
  if (now.size() != before.size())
    changes.push_back(fmt::format("it had {}, and has {}", count_of(before.size(), "volume"), now.size()));
  if (!names.empty()) changes.push_back("this data is new or has changed: " + list_some(names));
  if (changes.empty()) changes.emplace_back("its files are in another order");
  return changes;
}

}  // namespace

Checkpoint checkpoint_of(const TrainingSet& set) {
  Checkpoint checkpoint{
      .model = set.model, .validation_voxels = set.validation_voxels, .digests = digests_of(set, false)};
  checkpoint.model.parameters = std::vector<float>();
  return checkpoint;
}

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  hdf5::OutputFile file(path, hdf5::Metadata::checksummed);
  add_header(file, checkpoint.model.config);
  add_outline(file, checkpoint.model);
  for_each_number(checkpoint, [&]<class T>(const char* name, const T& number) {
    add_list<T>(file, name, {&number, 1});
  });
  if (checkpoint.state.steps > 0) add_list<double>(file, "/progress/loss", {&checkpoint.state.loss, 1});
  add_list<int64_t>(file, "/data/digests", checkpoint.digests);
  for (size_t i = 0; i < kStateNames.size(); ++i)
    add_list<float>(file, kStateNames.at(i), checkpoint.training.at(i));
  add_list<float>(file, "/best", checkpoint.best);
  file.commit();
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  const hdf5::InputFile file(path);
  Checkpoint checkpoint{.model = read_outline(file, read_header(file, StoredKind::checkpoint, {}))};
  RunState& state = checkpoint.state;
  for_each_number(checkpoint, [&]<class T>(const char* name, T& number) {
    number = read_list<T>(file, name, 1).front();
  });
  if (state.steps > 0) state.loss = read_list<double>(file, "/progress/loss", 1).front();
  checkpoint.digests = read_list<int64_t>(file, "/data/digests", length_of(file, "/data/digests"));
  checkpoint.is_format_1 = format_of(file) == 1;
  if (state.steps < 0 || state.best_step > state.steps)
    refuse("{}: its /progress makes no sense", path.string());
  return checkpoint;
}

void load_weights(Checkpoint& checkpoint, const std::filesystem::path& path) {
  const hdf5::InputFile file(path);
  const auto parameters = static_cast<int>(checkpoint.model.network().parameter_count());
  for (size_t i = 0; i < kStateNames.size(); ++i) {
    if (i + 1 < kStateNames.size() || checkpoint.model.config->train.average_weights) {
      checkpoint.training.at(i) = read_list<float>(file, kStateNames.at(i), parameters);
    }
  }
  if (checkpoint.state.best_step >= 0) checkpoint.best = read_list<float>(file, "/best", parameters);
}

void require_same_run(const Checkpoint& checkpoint, const TrainingSet& set,
                      const std::filesystem::path& path) {
  std::vector<std::string> changes = changed_keys(checkpoint.model.config, set.model.config);
  std::ranges::copy(changed_data(checkpoint, set), std::back_inserter(changes));
  if (!changes.empty()) {
    throw ChangedRun(
        fmt::format("cannot resume from {}, since the run has changed:\n  {}\nTo go on from its weights, set "
                    "train.start_from and choose another folder",
                    path.string(), fmt::join(changes, "\n  ")));
  }
}

}  // namespace ag
