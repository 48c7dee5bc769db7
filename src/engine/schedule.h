#pragma once

#include "config/config.h"

namespace ag {

// The learning rate for a step that takes the run from `before` to `after`, as fractions of its length.
double learning_rate_at(const TrainConfig& config, double before, double after);

}  // namespace ag
