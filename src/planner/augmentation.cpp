#include "planner/augmentation.h"

#include <fmt/format.h>

#include "data/augment.h"

namespace ag {
namespace {

constexpr double kMostDifference = 0.2;

// With fewer passes over the data, a run has no time to learn it by heart.
constexpr double kManyPasses = 15;

// The axes along which a mirrored volume, with its target, would pass for another of the set. What a
// forecast predicts may drift, by too little to be seen here.
AxisFlags symmetric_axes(const Config& config, const DataFacts& facts) {
  constexpr double kMostOffset = 1;
  AxisFlags axes{};
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis] = config.data.lead == 0 && facts.typical[axis] > 1 && facts.offset[axis] < kMostOffset &&
                 facts.texture.lopsidedness[axis] < kMostDifference;
  }
  return axes;
}

// `turn` swaps any two axes of equal spacing, so it must suit all such pairs.
bool may_turn(const Config& config, const DataFacts& facts, const AxisFlags& symmetric) {
  int pairs = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int a = (axis + 1) % 3;
    const int b = (axis + 2) % 3;
    if (!can_turn(facts.largest, facts.spacing.value_or(kUnitCubes), config.model.periodic(), a, b)) continue;
    if (!symmetric[a] || !symmetric[b] || facts.texture.anisotropy[axis] >= kMostDifference) return false;
    ++pairs;
  }
  return pairs > 0;
}

// Returns how many times the data is doubled, at least.
int add_symmetries(const Config& config, const DataFacts& facts, Augmentation& chosen) {
  const AxisFlags symmetric = symmetric_axes(config, facts);
  const size_t before = chosen.kinds.size();
  std::string mirrored;
  for (int axis = 0; axis < 3; ++axis) {
    if (!symmetric[axis]) continue;
    chosen.kinds.push_back(std::array{Augment::flip_z, Augment::flip_y, Augment::flip_x}[axis]);
    mirrored += fmt::format("{}{}", mirrored.empty() ? "" : ", ", "zyx"[axis]);
  }
  if (may_turn(config, facts, symmetric)) chosen.kinds.push_back(Augment::turn);
  chosen.reason = fmt::format("the {} symmetric along {}",
                              config.data.task == Task::classify ? "labels are" : "target is",
                              mirrored.empty() ? "no axis" : mirrored);
  return static_cast<int>(chosen.kinds.size() - before);
}

bool is_thick_within_slices(const DataFacts& facts) {
  const Spacing spacing = facts.spacing.value_or(kUnitCubes);
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return facts.texture.thickness[axis] >= kThick ||
           spacing[axis] > kThickSlices * finest_spacing(facts.typical, spacing);
  });
}

// `excess` says how many times over the run has enough passes to call for warps.
void size_warps(const DataFacts& facts, double excess, Augmentation& chosen) {
  const double strength = std::clamp(excess / 2, 0.5, 1.0);
  const auto rounded = [](double value) { return std::round(value * 100) / 100; };
  chosen.warp_chance = rounded(0.9 * strength);
  chosen.zoom = rounded(1.1 + 0.25 * strength);
  for (int axis = 0; axis < 3; ++axis) {
    const auto covering = static_cast<int>(std::lround(std::min(2 * facts.pose_spread[axis], 90.0)));
    chosen.rotation[axis] = std::max(covering, kUsualRotation[axis]);
  }
}

void augment_labels(const Config& config, const DataFacts& facts, double passes, Augmentation& chosen) {
  chosen.kinds = {Augment::shift};
  // Warps cost time, and move a thin structure's labels against its image, so they pay only where thick ones
  // are seen many times.
  const double excess = passes / kManyPasses / std::exp2(add_symmetries(config, facts, chosen));
  const bool pays = excess > 1 && config.model.periodic() == AxisFlags{} && is_thick_within_slices(facts);
  if (pays || config.train.rotation || config.train.zoom || config.train.warp_chance) {
    chosen.kinds.insert(chosen.kinds.end(), {Augment::rotate, Augment::scale});
    chosen.reason += pays ? fmt::format("; warps, since the run makes {:.0f} passes over the data", passes)
                          : "; warps, since the config sizes them";
  }
  size_warps(facts, excess, chosen);
  chosen.kinds.insert(chosen.kinds.end(), {Augment::gain, Augment::gamma, Augment::noise});
}

// Values may depend on the input's size and scale, so they are at most mirrored and turned.
void augment_values(const Config& config, const DataFacts& facts, double passes, Augmentation& chosen) {
  if (facts.has_margins) chosen.kinds = {Augment::shift};
  // Weather is a window on a larger world, and its few days are soon learnt by heart.
  if (config.data.lead > 0 && config.data.clock && !config.data.clock->empty() && passes > kManyPasses / 3) {
    chosen.kinds = {Augment::shift};
    chosen.reason = "shifts, since the series follows the clock, as observations do, and is seen many times";
  } else if (facts.follows_input(config)) {
    chosen.reason = "no flips, since the target follows the input, so that a slight asymmetry counts";
  } else if (facts.outputs > 1 || facts.signed_inputs > 1) {
    chosen.reason = "no flips, since the channels may be a vector's components";
  } else if (passes <= kManyPasses) {
    chosen.reason = "no flips, since the run makes few passes over the data";
  } else {
    add_symmetries(config, facts, chosen);
  }
}

}  // namespace

Augmentation augmentation_for(const Config& config, const DataFacts& facts, double passes) {
  Augmentation chosen{.warp_until = 0.8};
  (config.data.task == Task::classify ? augment_labels : augment_values)(config, facts, passes, chosen);
  return chosen;
}

}  // namespace ag
