// A sweep's settings in order, from what its runs have left in their folders.
#pragma once

#include <cmath>

#include "experiment/sweep_outcome.h"

namespace ag {

struct RankedRun {
  SweepRun run;
  RunOutcome outcome;
  double score = NAN;
};

struct RankedSetting {
  std::vector<std::string> values;
  std::vector<RankedRun> runs;
  size_t scored = 0;
  // Over the runs that have a score.
  double mean = NAN;
  double deviation = NAN;  // of a sample
  double low = NAN;
  double high = NAN;
  double seconds = NAN;  // the mean
};

struct Ranking {
  size_t count(RunOutcome::Status status) const;

  std::filesystem::path folder;
  std::vector<std::string> keys;
  SweepMetric metric{};
  std::vector<RankedSetting> settings;  // the best first, and any that lack a score after all that have each
};

// The error of each run that has just failed, by its place in the plan. Its folder may hold an earlier
// result.
using RunFailures = std::map<size_t, std::string>;

Ranking rank_runs(const SweepPlan& plan, const std::filesystem::path& folder, const RunFailures& failures);

}  // namespace ag
