#include "train/pace.h"

#include <algorithm>

#include "kernels/api/operations.h"

namespace ag {

Pace::Pace(const TrainConfig& config, const Stopwatch& clock, const RunState& resumed, double closing_steps,
           double closing_seconds)
    : config_(config),
      clock_(clock),
      resumed_(resumed),
      closing_steps_(closing_steps),
      closing_seconds_(closing_seconds),
      start_(clock.seconds()) {}

void Pace::caught_up() {
  known_steps_ = steps_;
  known_seconds_ = seconds();
}

double Pace::projected_seconds() const {
  return std::max(seconds(), known_seconds_ * static_cast<double>(steps_) /
                                 static_cast<double>(std::max<int64_t>(known_steps_, 1)));
}

bool Pace::report_due() const {
  constexpr double kReportSeconds = 0.1;
  return known_steps_ == 0 || steps_ - known_steps_ == kLossHistory ||
         projected_seconds() - known_seconds_ > kReportSeconds;
}

double Pace::done() const {
  if (resumed_.steps + steps_ == config_.steps || resumed_.done >= 1) return 1;
  const auto steps = static_cast<double>(steps_);
  const double by_steps =
      config_.steps ? static_cast<double>(resumed_.steps + steps_) / static_cast<double>(*config_.steps)
                    : resumed_.done;
  if (!config_.max_seconds || steps_ == 0) return by_steps;
  const double spent = projected_seconds();
  const double allowed = *config_.max_seconds - resumed_.seconds - start_ - closing_seconds_ -
                         spent / steps * (1 + closing_steps_);
  if (spent >= allowed) return 1;
  return config_.steps ? by_steps : std::lerp(resumed_.done, 1.0, spent / allowed);
}

double Pace::stride() const {
  constexpr double kFirstGuess = 1e-3;
  if (config_.steps) return 1 / static_cast<double>(*config_.steps);
  return resumed_.steps + steps_ > 0 ? done() / static_cast<double>(resumed_.steps + steps_) : kFirstGuess;
}

}  // namespace ag
