// When a forecast is for.
#pragma once

#include "data/coordinate.h"

namespace ag {

// How long so many steps take, if there is a coordinate and it is evenly spaced in a known unit of time.
// Calendar months are not.
std::optional<double> seconds_in_steps(const Coordinate* time, int steps);

// For each stored step, the time that a forecast made from it is for, in the coordinate's units.
// `lead_seconds` is what `lead` steps came to in the training data, if that is known. Without it, the file's
// own steps are counted on past its end. Empty if neither tells.
std::vector<double> valid_times(const Coordinate& time, int lead, std::optional<double> lead_seconds);

// Whether two durations differ by no more than the rounding of stored times would explain.
inline bool same_duration(double a, double b) { return std::abs(a - b) <= 0.01 * std::abs(b); }

}  // namespace ag
