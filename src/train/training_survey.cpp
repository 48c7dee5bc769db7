#include "train/training_survey.h"

#include "base/error.h"
#include "base/text.h"
#include "config/writer.h"
#include "data/sampler.h"
#include "inputs/inputs.h"
#include "report/slices.h"
#include "storage/digest.h"
#include "train/share_out.h"

namespace ag {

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

void survey_volumes(std::span<Volume* const> volumes, size_t train_count, const Config& config,
                    const Context& context, std::vector<std::string>& problems) {
  // With few volumes, all ranks work on each one together. With many, each rank takes whole volumes.
  const bool shares_volumes = context.ranks.size() > 1 && std::ssize(volumes) < 4 * context.ranks.size();
  const auto survey_one = [&](size_t i) {
    SurveyPlan plan = i < train_count ? Sampler::survey_plan(*volumes[i], train_count, config)
                                      : with_focus({config.head(), true});
    plan.with_peak = config.data.normalize == Normalize::peak;
    plan.with_distributions = config.data.normalize == Normalize::robust;
    if (shares_volumes) plan.ranks = context.ranks;
    std::pair<Survey, std::string> outcome;
    outcome.second = input_error_of([&] { outcome.first = survey_of(*volumes[i], plan); });
    return outcome;
  };
  std::vector<std::pair<Survey, std::string>> outcomes;
  for (size_t i = 0; shares_volumes && i < volumes.size(); ++i) outcomes.push_back(survey_one(i));
  if (!shares_volumes) outcomes = share_out(context.ranks, volumes.size(), survey_one);
  std::map<std::filesystem::path, int64_t> missing;
  for (size_t i = 0; i < volumes.size(); ++i) {
    volumes[i]->survey = std::move(outcomes[i].first);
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

std::map<int64_t, double> label_counts(std::span<const Volume> volumes) {
  std::map<int64_t, double> counts;
  for (const Volume& volume : volumes) {
    for (const auto& [label, count] : volume.survey.label_counts) counts[label] += count;
  }
  return counts;
}

}  // namespace ag
