// The runs that a sweep stands for. The list depends on the config and on the names of its files alone.
#pragma once

#include <memory>

#include "config/sweep_reader.h"

namespace ag {

struct SweepMetric {
  const char* key;
  Task task;
  bool higher_is_better;
};

struct SweepFiles {
  std::vector<std::filesystem::path> train;
  std::vector<std::filesystem::path> validation;
  uint64_t digest = 0;  // of their names
};

// One row of the ranking. Its runs differ only in seed and fold.
struct SweepSetting {
  std::vector<std::string> values;  // as in Combination
  Config config;                    // without its files, which settings share
  std::shared_ptr<const SweepFiles> files;
};

struct SweepRun {
  // "seed 1, fold 0"
  std::string describe_repeat() const;

  size_t setting;
  int64_t seed;
  std::optional<int> fold;
  std::filesystem::path folder;  // within the sweep's, and the same for the same run in any sweep
};

struct SweepPlan {
  Config config_of(const SweepRun& run) const;
  std::string describe(const SweepRun& run) const;

  std::filesystem::path config;
  std::vector<std::string> keys;
  std::vector<std::string> given;
  std::optional<int> folds;
  SweepMetric metric{};
  std::vector<SweepSetting> settings;
  std::vector<SweepRun> runs;        // a repeat of every setting, and then the next repeat
  std::vector<std::string> remarks;  // for the user, a line each
};

// Refuses the sweep if any run's config is wrong.
SweepPlan list_runs(const std::filesystem::path& config, std::span<const std::string> overrides);

// Opens every file in each way that a run would read it, and refuses with all of the problems.
void check_runs(const SweepPlan& plan);

}  // namespace ag
