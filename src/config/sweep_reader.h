// The [sweep] of a config, as the combinations of values that it stands for. docs/sweeps.md describes it.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "config/request.h"

namespace ag {

inline constexpr int kMostSweepRuns = 10000;

struct Combination {
  Config config;  // with folds, data.validation_fraction stands in for them
  std::set<std::string> given;
  std::vector<std::string> values;             // of the swept keys, as TOML; empty for one that was dropped
  std::map<std::string, std::string> dropped;  // each key that has no effect here, and why
};

struct SweepSpace {
  SweepConfig sweep;
  std::vector<std::string> keys;   // those that are swept
  std::vector<std::string> given;  // "key = value" for all that the file and --set give
  int combinations = 0;
  std::function<Combination(int)> combination;  // refuses one that is no valid config
};

// Refuses a value that its key cannot take, and more than kMostSweepRuns runs.
SweepSpace read_sweep(const std::filesystem::path& file, std::span<const std::string> overrides);

// With 64 bits, where a checksum's 32 would collide among thousands of runs.
uint64_t digest_of_text(std::string_view text);

// "model.weights = "axis", train.batch = 2"
std::string describe_values(std::span<const std::string> keys, std::span<const std::string> values);

}  // namespace ag
