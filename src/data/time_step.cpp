#include "data/time_step.h"

#include <fmt/format.h>

#include "base/units.h"

namespace ag {
namespace {

// The quartiles of the steps, in the coordinate's own unit. They are negative if the time runs backward.
std::pair<double, double> usual_steps(const std::vector<double>& times) {
  std::vector<double> steps;
  for (size_t i = 1; i < times.size(); ++i) {
    if (const double step = times[i] - times[i - 1]; std::isfinite(step)) steps.push_back(step);
  }
  if (steps.empty()) return {0, 0};
  std::ranges::sort(steps, {}, [](double step) { return std::abs(step); });
  return {steps[(steps.size() - 1) / 4], steps[3 * (steps.size() - 1) / 4]};
}

}  // namespace

std::optional<TimeStep> TimeStep::of(const Coordinate* time) {
  if (!time || time->is_index()) return {};
  const auto [least, most] = usual_steps(time->positions());
  if (least == 0) return {};
  const double seconds = seconds_in(time->units());
  const double unit = seconds > 0 ? seconds : 1;
  const TimeStep step{std::abs(least) * unit, std::abs(most) * unit, seconds > 0};
  // A short series of months may happen to have only long ones.
  constexpr TimeStep kMonth{28 * 86400, 31 * 86400, true};
  const bool is_monthly =
      step.in_seconds && step.shortest >= kMonth.shortest && step.longest <= kMonth.longest;
  return is_monthly ? kMonth : step;
}

bool TimeStep::differs_from(const TimeStep& other) const {
  const auto is_shorter = [](const TimeStep& a, const TimeStep& b) {
    return a.longest < b.shortest && !same_duration(a.longest, b.shortest);
  };
  return in_seconds == other.in_seconds && (is_shorter(*this, other) || is_shorter(other, *this));
}

bool TimeStep::is_even() const { return same_duration(shortest, longest); }

std::string TimeStep::describe(int steps) const {
  return fmt::format("{}{:.6g}{}", is_even() ? "" : fmt::format("{:.6g} to ", steps * shortest),
                     steps * longest, in_seconds ? " s" : "");
}

std::vector<int> steps_after_gaps(const Coordinate* time) {
  constexpr double kMostSpread = 1.125;  // which months keep within
  constexpr double kLeastJump = 1.5;
  if (!time) return {};
  const std::vector<double>& times = time->positions();
  const auto [least, most] = usual_steps(times);
  if (!(most / least > 0 && most / least < kMostSpread)) return {};
  std::vector<int> steps;
  for (int i = 1; i < std::ssize(times); ++i) {
    const double share = (times[i] - times[i - 1]) / least;
    if (share > kLeastJump || share < 1 / kLeastJump) steps.push_back(i);
  }
  return steps;
}

}  // namespace ag
