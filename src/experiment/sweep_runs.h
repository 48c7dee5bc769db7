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
  std::set<std::string> given;
  std::shared_ptr<const SweepFiles> files;
  uint64_t identity = 0;  // a digest of the config and the files' names, but not of the seed
};

struct SweepRun {
  // "seed 1, fold 0"
  std::string describe_repeat() const;

  size_t setting;
  int64_t seed;
  std::optional<int> fold;
  std::filesystem::path folder;  // within the sweep's; from name_folders
};

struct SweepPlan {
  ConfigRequest request_of(const SweepRun& run) const;
  std::string describe(const SweepRun& run) const;

  // `contents` has a digest of all that each setting's runs read. A run has the same folder in any sweep, and
  // another once anything that it reads has changed, so no result is ever taken for that of other data.
  void name_folders(std::span<const uint64_t> contents);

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

}  // namespace ag
