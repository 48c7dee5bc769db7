#include "data/timeline.h"

namespace ag {

Timeline::Timeline(std::span<const Field* const> fields, bool descends) {
  const auto grouped = std::ranges::find_if(fields, &Field::is_grouped);
  series_.resize(grouped == fields.end() ? 1 : (*grouped)->samples());
  for (int sample = 0; sample < std::ssize(series_); ++sample) {
    Series& series = series_[sample];
    const Coordinate* time = nullptr;
    for (const Field* field : fields) {
      series.steps = std::max(series.steps, field->steps_of(sample));
      if (!time) time = field->time_of(sample);
    }
    series.restarts = steps_after_gaps(time);
    for (int& step : series.restarts) step = descends ? series.steps - step : step;
    std::ranges::sort(series.restarts);
    if (const std::optional<TimeStep> step = TimeStep::of(time)) time_steps_.push_back(*step);
  }
}

Timeline::Stretch Timeline::around(const Frame& frame) const {
  const auto& [steps, restarts] = series_of(frame.sample);
  const auto next = std::ranges::upper_bound(restarts, frame.step);
  return {next == restarts.begin() ? 0 : *std::prev(next),
          std::max((next == restarts.end() ? steps : *next) - 1, frame.step)};
}

int64_t Timeline::gaps() const {
  int64_t count = 0;
  for (const Series& series : series_) count += std::ssize(series.restarts);
  return count;
}

}  // namespace ag
