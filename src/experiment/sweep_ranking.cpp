#include "experiment/sweep_ranking.h"

#include <numeric>

namespace ag {
namespace {

void summarise_repeats(RankedSetting& setting) {
  std::vector<double> scores;
  double seconds = 0;
  for (const RankedRun& run : setting.runs) {
    if (std::isnan(run.score)) continue;
    scores.push_back(run.score);
    seconds += run.outcome.seconds;
  }
  setting.scored = scores.size();
  if (scores.empty()) return;
  const auto count = static_cast<double>(scores.size());
  setting.mean = std::accumulate(scores.begin(), scores.end(), 0.0) / count;
  setting.low = std::ranges::min(scores);
  setting.high = std::ranges::max(scores);
  setting.seconds = seconds / count;
  double squares = 0;
  for (const double score : scores) squares += (score - setting.mean) * (score - setting.mean);
  if (scores.size() > 1) setting.deviation = std::sqrt(squares / (count - 1));
}

}  // namespace

size_t Ranking::count(RunOutcome::Status status) const {
  size_t found = 0;
  for (const RankedSetting& setting : settings) {
    found += std::ranges::count_if(setting.runs,
                                   [&](const RankedRun& run) { return run.outcome.status == status; });
  }
  return found;
}

Ranking rank_runs(const SweepPlan& plan, const std::filesystem::path& folder, const RunFailures& failures) {
  Ranking ranking{folder, plan.keys, plan.metric};
  for (const SweepSetting& setting : plan.settings) ranking.settings.push_back({setting.values});
  for (size_t i = 0; i < plan.runs.size(); ++i) {
    const SweepRun& run = plan.runs[i];
    RankedRun ranked{run, failures.contains(i)
                              ? RunOutcome{.status = RunOutcome::Status::failed, .error = failures.at(i)}
                              : read_outcome(run, folder)};
    const auto score = ranked.outcome.figures.find(plan.metric.key);
    if (score != ranked.outcome.figures.end()) ranked.score = score->second;
    ranking.settings[run.setting].runs.push_back(ranked);
  }
  std::ranges::for_each(ranking.settings, summarise_repeats);
  // A mean over only the runs that survived would flatter. A fold without foreground is missing from all
  // alike.
  const size_t most_scored = std::ranges::max_element(ranking.settings, {}, &RankedSetting::scored)->scored;
  const auto place = [&](const RankedSetting& setting) {
    const double badness = plan.metric.higher_is_better ? -setting.mean : setting.mean;
    return std::pair(setting.scored<most_scored, setting.scored> 0 ? badness : HUGE_VAL);
  };
  std::ranges::stable_sort(ranking.settings,
                           [&](const auto& a, const auto& b) { return place(a) < place(b); });
  return ranking;
}

}  // namespace ag
