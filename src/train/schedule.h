#pragma once

#include "config/config.h"

namespace ag {

// The learning rate for a step that takes the run from `before` to `after`, as fractions of its length.
double learning_rate_at(const TrainConfig& config, double before, double after);

// Where a run was when its length was last changed, which moves it to another place on its schedule.
struct Replanning {
  // Leads from the rate at that time to the scheduled one, over a tenth of what was left or 20 steps.
  double ease(double scheduled, int64_t current_step, double current_done) const;

  int64_t step = 0;  // 0 if it never was
  double done = 0;
  double rate = 0;
};

}  // namespace ag
