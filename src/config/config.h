// A validated config as plain structs. docs/config.md describes every key.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

enum class Task { classify, regress };
enum class Normalize { volume, dataset, percentile, none, peak, robust };
enum class TargetTransform { none, foreground, boundaries, round, one_hot, instances, log };
enum class Direction { ascending, descending };
enum class Clock { hour_of_day, day_of_year };
enum class Architecture { gcn, multigrid };
enum class Weights { shared, axis, direction };
enum class SelfTerm { none, loop, root };
enum class Norm { symmetric, mean, relation, none };
enum class StageKind { residual, plain };
enum class Boundary { open, periodic };
enum class Order { gather, multiply };  // which comes first in a layer
enum class Schedule { constant, cosine, polynomial };
// From flip_z to elastic they warp a patch, and from gain on they change its values.
enum class Augment { shift, flip_z, flip_y, flip_x, turn, rotate, scale, elastic, gain, gamma, noise, blur };

constexpr bool scales_each_volume(Normalize mode) {
  return mode == Normalize::volume || mode == Normalize::percentile || mode == Normalize::peak;
}

using Spacing = std::array<double, 3>;
using Directions = std::array<Direction, 3>;

// The letters of an orientation such as "RAS", in pairs of opposite sides, and the one that models see.
inline constexpr std::string_view kBodySides = "RLAPSI";
inline constexpr const char* kUsualOrientation = "RAS";

// As data.orientation, it leaves every scan as it is stored.
inline constexpr const char* kStoredOrientation = "stored";

// What stands in for a spacing that is not known.
inline constexpr Spacing kUnitCubes{1, 1, 1};

// As model.spacing, it leaves each volume on its file's grid.
inline constexpr Spacing kNativeSpacing{};

// A path or glob as it was typed, and the folder that it is relative to.
struct PathSpec {
  // The text where a run has arrays in place of files.
  static constexpr const char* kInMemory = "<arrays in memory>";

  std::filesystem::path base;
  std::string text;

  std::filesystem::path path() const { return base / text; }
  bool is_in_memory() const { return text == kInMemory; }
};

// A patch of this size covers any volume.
inline constexpr Extent kWholeVolume{INT32_MAX, INT32_MAX, INT32_MAX};

inline constexpr double kUsualForeground = 0.33;

struct ClassWeights {
  bool balanced = false;       // until resolved
  std::vector<double> values;  // in the order of the classes; empty for equal weights
};

// Classes that are scored as one, such as all parts of a tumour. Regions may overlap.
struct ClassRegion {
  bool operator==(const ClassRegion&) const = default;
  bool holds(int64_t label) const { return std::ranges::find(labels, label) != labels.end(); }

  std::string name;
  std::vector<int64_t> labels;
};

// An optional whose comment says "resolved" gets its value from the data when training starts.
struct DataConfig {
  Task task = Task::classify;
  std::vector<PathSpec> train;
  std::vector<PathSpec> validation;
  double validation_fraction = 0;
  std::vector<std::string> input{"raw"};
  std::vector<std::string> target{"label"};
  std::vector<std::string> validation_target;  // empty if that is `target` too
  std::string mask;
  std::optional<bool> pair_by_index;  // where the headers of a case's files cannot be matched in space
  std::string axes;
  int lead = 0;
  std::vector<int64_t> history;  // empty for [0]
  std::vector<std::string> scalars;
  std::optional<std::vector<Clock>> clock;  // resolved, where one helps
  std::optional<bool> differences;          // resolved, in a multigrid model that has a lead or a history
  std::optional<Directions> direction;      // resolved, except in models of format 1
  std::string orientation;                  // of files that state none; may be empty
  std::optional<Spacing> spacing;
  std::vector<int64_t> classes;       // resolved
  std::optional<int64_t> background;  // resolved
  std::optional<int64_t> ignore_label;
  std::map<int64_t, std::string> class_names;  // by label; after bce, by channel
  std::vector<ClassRegion> regions;
  std::vector<std::string> channel_names;  // of the input; empty, or one for each
  TargetTransform target_transform = TargetTransform::none;
  std::optional<int> rim;              // resolved, if it finds objects
  std::optional<Normalize> normalize;  // resolved
  bool normalize_target = true;

  std::vector<int64_t> lags() const { return history.empty() ? std::vector<int64_t>{0} : history; }
  int longest_lag() const { return static_cast<int>(std::ranges::max(lags())); }
  int timed_steps() const { return lead > 0 ? lead : longest_lag(); }  // whose duration a model records

  // Whether the network's target is the values themselves, measured from their mean.
  bool suits_poisson() const {
    return task == Task::regress && normalize_target && !takes_logarithm() &&
           !(lead > 0 && differences.value_or(false));
  }
  bool takes_logarithm() const { return target_transform == TargetTransform::log; }

  // The last inputs, which are the same all over a volume. A clock has a sine and a cosine.
  size_t uniform_channels() const { return scalars.size() + (clock ? 2 * clock->size() : 0); }

  // A lag that would fall between two of so many forecasts in a row, where nothing has been predicted.
  std::optional<int64_t> lag_between_forecasts(int forecasts) const {
    for (const int64_t lag : history) {
      if (lag < int64_t{forecasts - 1} * lead && lag % lead != 0) return lag;
    }
    return {};
  }

  // Whether the files' labels are object ids. The transform then makes classes of them, from 0, while
  // `background` and `ignore_label` remain ids in the files.
  bool numbers_objects() const {
    return target_transform == TargetTransform::foreground ||
           target_transform == TargetTransform::boundaries || finds_objects();
  }

  // Whether the predicted labels number objects too.
  bool finds_objects() const { return target_transform == TargetTransform::instances; }

  // Empty if it has none.
  std::string class_name(int64_t label) const {
    const auto found = class_names.find(label);
    return found == class_names.end() ? "" : found->second;
  }

  // For people: "2 liver", or "2".
  std::string describe_class(int64_t label) const {
    return std::to_string(label) + (class_names.contains(label) ? " " : "") + class_name(label);
  }

  std::optional<int64_t> ignored_class() const { return numbers_objects() ? std::nullopt : ignore_label; }

  std::optional<int64_t> background_class() const {
    if (classes.empty()) return {};
    return numbers_objects() ? 0 : background;
  }

  int background_index() const {
    const std::optional<int64_t> label = background_class();
    return label ? static_cast<int>(std::ranges::find(classes, *label) - classes.begin()) : 0;
  }
};

// The values here and in TrainConfig are the gcn's defaults. defaults.cpp has those of multigrid.
struct ModelConfig {
  Architecture architecture = Architecture::gcn;
  std::vector<int> channels{16, 16};
  int depth = 2;
  std::optional<int> cycles;       // V-cycles in a row. If absent, one whose layers do not start small
  std::optional<Spacing> spacing;  // resolved, except in a gcn and in models stored without it
  StageKind stage = StageKind::residual;
  Extent stem{1, 1, 1};            // the voxels that are folded into one of the first level
  std::vector<Extent> coarsening;  // from each level to the next; resolved
  std::vector<std::string> taps;   // of each level: the axes that have taps, such as "yx"; empty for all
  Weights weights = Weights::axis;
  SelfTerm self = SelfTerm::none;
  Norm norm = Norm::symmetric;
  std::array<Boundary, 3> boundary{};
  Activation activation = Activation::relu;
  std::vector<int> dilation{1};  // one for all layers, or one each
  bool residual = false;
  bool bias = true;
  double dropout = 0;
  std::vector<Order> order;  // of all layers that narrow, or of each; empty to estimate

  bool resamples() const { return spacing && spacing != kNativeSpacing; }
  bool has_stem() const { return stem != Extent{1, 1, 1}; }

  std::array<bool, 3> periodic() const {
    return {boundary[0] == Boundary::periodic, boundary[1] == Boundary::periodic,
            boundary[2] == Boundary::periodic};
  }
};

struct TrainConfig {
  std::optional<int64_t> steps;  // absent only when max_seconds is given
  std::optional<double> max_seconds;
  std::optional<Extent> patch;  // resolved
  double foreground = 0;
  std::optional<int> batch;   // resolved
  std::optional<int> unroll;  // 1 if absent
  LossKind loss = LossKind::cross_entropy;
  ClassWeights class_weights;
  std::vector<double> dice_prior;  // each class's voxels in a typical patch; empty for none
  double focal_gamma = 2;
  double huber_delta = 1;
  Optimizer optimizer = Optimizer::adamw;
  double learning_rate = 1e-2;
  double momentum = 0;
  double weight_decay = 0;
  double clip = 0;
  Schedule schedule = Schedule::cosine;
  std::vector<Augment> augment;
  std::optional<std::array<int, 3>> rotation;  // the most degrees about z, y and x
  std::optional<double> zoom;                  // the largest factor
  std::optional<double> warp_chance;           // of each of rotate, scale and elastic
  std::optional<double> warp_until;  // the share of the run after which no patch is mirrored or warped
  bool average_weights = false;
  std::optional<int64_t> validate_every;  // resolved
  std::optional<int64_t> patience;
  std::optional<int64_t> checkpoint_every;  // else by the clock
  int64_t seed = 0;
  std::optional<PathSpec> start_from;
  Element precision = Element::fp32;

  int batch_size() const { return batch.value_or(1); }
  int unrolled_steps() const { return unroll.value_or(1); }
  bool augments(Augment kind) const { return std::ranges::find(augment, kind) != augment.end(); }
  bool warps() const {
    return std::ranges::any_of(augment,
                               [](Augment kind) { return kind > Augment::shift && kind < Augment::gain; });
  }
  bool perturbs() const { return !augment.empty() && std::ranges::max(augment) >= Augment::gain; }
};

// The keys of [sweep] that are its own.
struct SweepConfig {
  std::optional<int> samples;  // of a random search; else it is a grid
  int64_t sample_seed = 0;
  std::vector<int64_t> seeds;  // else train.seed
  std::optional<int> folds;
  std::string metric;  // else the task's usual one
};

// Which components of predicted labels are dropped: those with under these shares of the largest one's
// voxels.
struct CleanUp {
  bool drops_any() const {
    return foreground > 0 || other_classes > 0 ||
           std::ranges::any_of(classes, [](const auto& entry) { return entry.second > 0; });
  }

  bool automatic = false;  // until training has chosen
  double foreground = 0;   // for all classes together
  std::map<int64_t, double> classes;
  double other_classes = 0;
};

struct Config {
  DataConfig data;
  ModelConfig model;
  TrainConfig train;
  std::optional<CleanUp> clean_up;         // unless it is given, a multigrid run chooses one for its model
  std::optional<int64_t> smallest_object;  // resolved, if it finds objects
  std::optional<std::vector<int>> non_negative;  // channels of a regression; resolved, if it has any such
  std::optional<Extent> tile;                    // of predictions; else it is estimated

  Head head() const { return head_of(train.loss); }
};

}  // namespace ag
