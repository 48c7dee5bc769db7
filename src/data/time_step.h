// How far apart the steps of a series are, and where it has gaps.
#pragma once

#include "data/coordinate.h"

namespace ag {

// The range of a series' usual steps, which a few gaps leave as it is.
struct TimeStep {
  // Nothing without a coordinate, or if that has one position or only counts the steps.
  static std::optional<TimeStep> of(const Coordinate* time);

  // False if that cannot be told, as between seconds and a simulation's own unit.
  bool differs_from(const TimeStep& other) const;

  // Whether the steps are all the same, as calendar months are not.
  bool is_even() const;

  // Of so many steps, as in "3600 s" or "0.1".
  std::string describe(int steps = 1) const;

  double shortest = 0;
  double longest = 0;
  bool in_seconds = false;  // or else in the coordinate's own unit
};

// The stored steps that do not follow from the one before, since the time jumps, stands still or starts
// again. A series without a usual step, such as an adaptive solver's, has none.
std::vector<int> steps_after_gaps(const Coordinate* time);

// Whether two durations differ by no more than the rounding of stored times would explain.
inline bool same_duration(double a, double b) { return std::abs(a - b) <= 0.01 * std::abs(b); }

}  // namespace ag
