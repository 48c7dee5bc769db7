// When a forecast is for.
#pragma once

#include "data/time_step.h"

namespace ag {

// How long so many steps take, if there is a coordinate in a known unit of time, and it is evenly spaced but
// for any gaps. Calendar months are not.
std::optional<double> seconds_in_steps(const Coordinate* time, int steps);

// For each stored step, the time that a forecast made from it is for, in the coordinate's units.
// `lead_seconds` is what `lead` steps came to in the training data, if that is known. Without it, the file's
// own steps are counted on past its end. Empty if neither tells.
std::vector<double> valid_times(const Coordinate& time, int lead, std::optional<double> lead_seconds);

// Where the dates of a CF time coordinate fall within the day and the year.
class Calendar {
 public:
  // Nothing unless the coordinate's units are such as "hours since 2019-03-01".
  static std::optional<Calendar> of(const Coordinate* time);

  // The sine and the cosine of the share of that cycle that has passed, at a time in the coordinate's units.
  std::array<double, 2> hands(Clock clock, double time) const;

  // From the start of year 0.
  double day_of(double time) const { return epoch_day_ + time * unit_days_; }

 private:
  double epoch_day_ = 0;
  double unit_days_ = 0;
  double year_days_ = 0;
};

}  // namespace ag
