#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ag {

double learning_rate_at(const TrainConfig& config, double before, double after) {
  constexpr double kWarmUp = 0.05;
  if (config.schedule == Schedule::constant) return config.learning_rate;
  // Warm-up looks at the step's end and decay at its start, so that neither the first nor the last is wasted.
  const double decayed = std::clamp((before - kWarmUp) / (1 - kWarmUp), 0.0, 1.0);
  const double decay = config.schedule == Schedule::cosine ? (1 + std::cos(std::numbers::pi * decayed)) / 2
                                                           : std::pow(1 - decayed, 0.9);
  return config.learning_rate * std::min(after / kWarmUp, 1.0) * decay;
}

double Replanning::ease(double scheduled, int64_t current_step, double current_done) const {
  constexpr double kLeastSteps = 20;
  if (step == 0) return scheduled;
  const double share = std::min(
      {10 * (current_done - done) / (1 - done), static_cast<double>(current_step - step) / kLeastSteps, 1.0});
  return std::lerp(rate, scheduled, std::max(share, 0.0));
}

}  // namespace ag
