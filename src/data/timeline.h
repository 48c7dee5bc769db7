// Which of a file's time steps follow from one another.
#pragma once

#include "data/field.h"
#include "data/time_step.h"

namespace ag {

class Timeline {
 public:
  // Steps from `first` to `last`, counted forward in time.
  struct Stretch {
    bool has(int step) const { return step >= first && step <= last; }

    int first;
    int last;
  };

  Timeline() = default;

  // The times are those of the first field that has any. `descends` is whether they are read from their end.
  Timeline(std::span<const Field* const> fields, bool descends);

  // The steps of the frame's sample that no gap parts from the frame's own.
  Stretch around(const Frame& frame) const;

  int steps_of(int sample) const { return series_of(sample).steps; }
  int64_t gaps() const;

  // Of each sample that has one of its own, or else the one that they share.
  const std::vector<TimeStep>& time_steps() const { return time_steps_; }

 private:
  struct Series {
    int steps = 0;
    std::vector<int> restarts;  // the steps after gaps, in order
  };

  const Series& series_of(int sample) const { return series_[series_.size() > 1 ? sample : 0]; }

  std::vector<Series> series_{1};
  std::vector<TimeStep> time_steps_;
};

}  // namespace ag
