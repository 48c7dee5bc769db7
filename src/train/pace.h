#pragma once

#include "base/stopwatch.h"
#include "train/checkpoint.h"

namespace ag {

// How far a run has got, by its steps or its clock. A GPU runs behind the host, so the time that steps take
// is known only up to the last wait for it, and is projected from there.
class Pace {
 public:
  // `closing_steps` is the work that follows the last step, in steps' worth of time, and `closing_seconds`
  // is more of it, whose time does not depend on the model.
  Pace(const TrainConfig& config, const Stopwatch& clock, const RunState& resumed, double closing_steps,
       double closing_seconds = 0);

  void count_step() { ++steps_; }

  // Says that the device has finished every step so far.
  void caught_up();

  // Whether to wait for the device now, and look at the losses.
  bool report_due() const;

  // From 0 to 1: by steps where they are given, else by time. It is 1 once either has run out.
  double done() const;

  // The fraction that the next step will add.
  double stride() const;

  // Since this process began to step, and over the whole run.
  double seconds() const { return clock_.seconds() - start_; }
  double run_seconds() const { return resumed_.seconds + clock_.seconds(); }

 private:
  double projected_seconds() const;

  const TrainConfig& config_;
  const Stopwatch& clock_;
  RunState resumed_;
  double closing_steps_;
  double closing_seconds_;
  double start_;
  int64_t steps_ = 0;  // of this process
  int64_t known_steps_ = 0;
  double known_seconds_ = 0;
};

}  // namespace ag
