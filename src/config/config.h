// A validated config as plain structs. docs/config.md describes every key.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

enum class Task { classify, regress };
enum class Normalize { volume, dataset, percentile, none, peak };
enum class Architecture { gcn };
enum class Weights { shared, axis, direction };
enum class SelfTerm { none, loop, root };
enum class Norm { symmetric, mean, relation, none };
enum class Boundary { open, periodic };
enum class Schedule { constant, cosine, polynomial };

using Spacing = std::array<double, 3>;

// A path or glob as it was typed, and the folder that it is relative to.
struct PathSpec {
  std::filesystem::path base;
  std::string text;

  std::filesystem::path path() const { return base / text; }
};

// A patch of this size covers any volume.
inline constexpr Extent kWholeVolume{INT32_MAX, INT32_MAX, INT32_MAX};

// An optional whose comment says "resolved" gets its value from the data when training starts.
struct DataConfig {
  Task task = Task::classify;
  std::vector<PathSpec> train;
  std::vector<PathSpec> validation;
  std::vector<std::string> input{"raw"};
  std::vector<std::string> target{"label"};
  std::string mask;
  std::string axes;
  std::optional<Spacing> spacing;
  std::vector<int64_t> classes;       // resolved
  std::optional<int64_t> background;  // resolved
  std::optional<int64_t> ignore_label;
  std::optional<Normalize> normalize;  // resolved
  bool normalize_target = true;
};

struct ModelConfig {
  Architecture architecture = Architecture::gcn;
  std::vector<int> channels{16, 16};
  Weights weights = Weights::axis;
  SelfTerm self = SelfTerm::none;
  Norm norm = Norm::symmetric;
  std::array<Boundary, 3> boundary{};
  Activation activation = Activation::relu;
  std::vector<int> dilation{1};  // one for all layers, or one each
  bool residual = false;
  bool bias = true;
  double dropout = 0;
};

struct TrainConfig {
  std::optional<int64_t> steps;  // absent only when max_seconds is given
  std::optional<double> max_seconds;
  std::optional<Extent> patch;  // resolved
  int batch = 1;
  LossKind loss = LossKind::cross_entropy;
  Optimizer optimizer = Optimizer::adamw;
  double learning_rate = 1e-2;
  double momentum = 0;
  double weight_decay = 0;
  double clip = 0;
  Schedule schedule = Schedule::cosine;
  bool average_weights = false;
  std::optional<int64_t> validate_every;  // resolved
  int64_t seed = 0;
  std::optional<PathSpec> start_from;
  Element precision = Element::fp32;
};

struct Config {
  DataConfig data;
  ModelConfig model;
  TrainConfig train;
};

}  // namespace ag
