#pragma once

#include "train/model_selection.h"
#include "train/pace.h"

namespace ag {

// Watches the training loop, and writes the metrics, the checkpoint and the HTML report. The last two are
// spaced out so that each takes at most a fiftieth of the time.
class RunRecorder {
 public:
  // `folder` and `report` are null on the ranks that write no files.
  RunRecorder(TrainingPlan& plan, const ModelSelection& selection, const Pace& pace, RunFolder* folder,
              RunReport* report, const Context& context);

  // Adds a row of metrics for each loss. `scores`, if any, are those of the last of these steps.
  void record_steps(int64_t first_step, std::span<const double> rates, std::span<const double> losses,
                    const Scores* scores);

  bool is_checkpoint_due(int64_t step) const;

  // Brings the checkpoint up to date, and saves it. `started` is the pace's time when the loop paused for
  // this.
  void save_checkpoint(Checkpoint& checkpoint, double started);

  bool is_report_due() const { return pace_.seconds() >= next_report_; }

  // The report shows the latest weights while the run is going, and afterwards those of the saved model.
  void write_report(const std::string& status, bool running);

  // See RunFolder::close.
  void close(bool is_finished);

 private:
  double next_time(double started, double least_interval) const;

  const Context& context_;
  TrainingPlan& plan_;
  const ModelSelection& selection_;
  const Pace& pace_;
  RunFolder* folder_;
  RunReport* report_;
  double next_report_;  // both in the pace's seconds
  double next_checkpoint_;
};

}  // namespace ag
