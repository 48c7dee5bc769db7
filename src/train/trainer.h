#pragma once

#include "train/run_recorder.h"
#include "train/train.h"

namespace ag {

// The training loop. Every rank runs one, and they take each step together. Rank 0 writes the files, and its
// clock decides for all when to pause and when to end.
class Trainer {
 public:
  // The plan must already have the checkpoint's weights and optimiser state. `folder` and `report` are null
  // on all ranks but 0.
  Trainer(TrainingPlan& plan, Model& model, Checkpoint checkpoint, RunFolder* folder, RunReport* report,
          const Stopwatch& clock, const Context& context);

  TrainSummary run();

 private:
  // What to do after a step. All ranks get the same.
  struct Decision {
    double done;    // the fraction of the run that is over
    double stride;  // the fraction that the next step will add
    bool reads_losses;
    bool saves;
    int stop_code;  // 0 unless some rank has been asked to stop
  };

  Decision decide() const;
  void finish_steps(bool validates);
  void finish_run(int stop_code);
  std::vector<float> checked_weights();
  void save_progress();
  [[noreturn]] void fail_as_diverged(int64_t step);
  std::string status() const;

  const Context& context_;
  TrainingPlan& plan_;
  ResolvedConfig resolved_;  // the model gets another with its clean-up
  const TrainConfig& config_ = resolved_->train;
  Checkpoint checkpoint_;
  RunState& state_;
  Pace pace_;
  ModelSelection selection_;
  RunRecorder recorder_;
  std::vector<double> rates_;  // the learning rates of the steps that are not yet recorded
};

}  // namespace ag
