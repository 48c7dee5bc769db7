#include "train/training_survey.h"

#include <atomic>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/sampler.h"
#include "inputs/inputs.h"
#include "report/slices.h"
#include "storage/digest.h"
#include "train/share_out.h"

namespace ag {
namespace {

// Any thread may count, but only the one that made this reports, since that is the caller's own.
class ReadingProgress {
 public:
  // This rank reads one of so many equal shares of the volumes.
  ReadingProgress(std::span<Volume* const> volumes, int shares, const Log& log) {
    for (const Volume* volume : volumes) total_ += static_cast<double>(volume->voxels()) / shares;
    // A few small volumes are read in no time.
    if (volumes.size() > 16 || total_ > 0x1p20) reporter_.emplace(log);
  }

  void count(int64_t voxels) {
    const auto before = static_cast<double>(read_.fetch_add(voxels));
    if (reporter_ && std::this_thread::get_id() == caller_ && before < total_)
      reporter_->report(before / total_, "reading", before);
  }

 private:
  std::optional<ProgressReporter> reporter_;
  std::thread::id caller_ = std::this_thread::get_id();
  double total_ = 0;
  std::atomic<int64_t> read_ = 0;
};

}  // namespace

void require_same_on_all_ranks(const Config& config, std::span<Volume* const> volumes, const Ranks& ranks) {
  if (ranks.size() == 1) return;
  std::string seen = format_config(config, ".");
  for (const Volume* volume : volumes) seen += volume->name + describe(volume->extent);
  const auto digests = ranks.all_gather(storage::add_to_digest(0, std::as_bytes(std::span(seen))));
  if (const auto other = std::ranges::adjacent_find(digests, std::not_equal_to()); other != digests.end()) {
    refuse("rank {} sees another config or other files than rank 0; all ranks need the same",
           other + 1 - digests.begin());
  }
}

size_t survey_cache_bytes(std::span<Volume* const> volumes) {
  constexpr size_t kLeast = size_t{16} << 20U;
  const Volume* largest = std::ranges::max(volumes, {}, &Volume::voxels);
  const std::shared_ptr<const VolumeFile> file = largest->open();
  size_t bytes = 0;
  for (const Field* field : file->fields()) {
    int64_t voxels = 1;
    for (int axis = 0; axis < 3; ++axis) voxels *= round_up(field->extent()[axis], field->grain()[axis]);
    bytes += voxels * field->stored_voxel_bytes();
  }
  // Each thread has a volume in hand, and a forecast reads each time step again as a target.
  return std::max(bytes * (host_threads() + file->data().lead + file->data().longest_lag() + 1), kLeast);
}

void survey_volumes(std::span<Volume* const> volumes, size_t train_count, const Model& model,
                    const Context& context, size_t holding_bytes, std::vector<std::string>& problems) {
  const Config& config = model.config;
  // With few volumes, all ranks work on each one together. With many, each rank takes whole volumes.
  const bool shares_volumes = context.ranks.size() > 1 && std::ssize(volumes) < 4 * context.ranks.size();
  ReadingProgress progress(volumes, context.ranks.size(), context.log);
  std::vector<std::shared_ptr<HeldVolume>> held(volumes.size());
  std::atomic<size_t> held_bytes = 0;
  const auto survey_one = [&](size_t i) {
    SurveyPlan plan =
        i < train_count ? Sampler::survey_plan(train_count, config) : with_focus({config.head(), true});
    plan.with_peak = config.data.normalize == Normalize::peak;
    plan.with_distributions = config.data.normalize == Normalize::robust;
    if (shares_volumes) plan.ranks = context.ranks;
    plan.watch = [&](const Box& piece, const Box& part, const Block& block) {
      context.stop.throw_if_requested();
      if (held_bytes < holding_bytes)
        held_bytes += held[i]->add(moved(part, volumes[i]->origin).origin, block);
      progress.count(voxel_count(piece.extent));
    };
    std::pair<Survey, std::string> outcome;
    outcome.second = input_error_of([&] {
      Volume opened = *volumes[i];
      opened.open = [file = opened.open()] { return file; };
      held[i] = std::make_shared<HeldVolume>(*opened.open());
      outcome.first = survey_of(opened, plan);
    });
    return outcome;
  };
  std::vector<std::pair<Survey, std::string>> outcomes;
  for (size_t i = 0; shares_volumes && i < volumes.size(); ++i) outcomes.push_back(survey_one(i));
  if (!shares_volumes) outcomes = share_out(context.ranks, volumes.size(), survey_one);
  std::map<std::filesystem::path, int64_t> missing;
  for (size_t i = 0; i < volumes.size(); ++i) {
    volumes[i]->survey = std::move(outcomes[i].first);
    if (held_bytes < holding_bytes) volumes[i]->held = std::move(held[i]);
    problems.push_back(outcomes[i].second);
    missing[volumes[i]->file] += volumes[i]->survey.missing;
  }
  for (const auto& [file, voxels] : missing) note_missing(file, voxels, context.log);
}

void require_target(std::span<const Volume> volumes, std::string_view purpose, const DataConfig& data) {
  const auto in_any = [&](const auto& holds) { return std::ranges::any_of(volumes, holds, &Volume::survey); };
  if (volumes.empty() || in_any([](const Survey& survey) { return survey.counted > 0; })) return;
  const std::string file = volumes.front().file.string();
  if (in_any([](const Survey& survey) { return survey.input.front().count > 0; })) {
    refuse("{}: no voxel to {} has a target; all are outside the mask, missing or ignored",
           volumes.front().target_place, purpose);
  }
  if (in_any([](const Survey& survey) { return survey.missing > 0; }))
    refuse("{}: no voxel to {} has an input; data.input is missing or not finite everywhere", file, purpose);
  refuse("{}: no voxel to {} lies within the mask \"{}\"", file, purpose, data.mask);
}

}  // namespace ag
