#pragma once

#include "train/pace.h"
#include "train/run_folder.h"
#include "train/train.h"
#include "train/training_plan.h"

namespace ag {

// Steps, validates and saves until the run is over. All ranks run one, and keep in step; rank 0 has the
// folder, and its clock decides.
class Trainer {
 public:
  // The plan must have the checkpoint's state. Other ranks have no folder and no page.
  Trainer(TrainingPlan& plan, Model& model, Checkpoint checkpoint, RunFolder* folder, RunReport* page,
          const Stopwatch& clock, const Context& context);

  TrainSummary run();

 private:
  // What follows a step.
  struct Decision {
    double done;
    double stride;
    bool reports;
    bool saves;
    int stop_code;  // 0 unless some rank has been asked to stop
  };

  Decision decide() const;
  void recall_best();
  void report(bool validates);
  void judge(const Scores& scores);
  std::vector<float> working_parameters();
  void write_model(std::vector<float> parameters, int64_t step);
  void save_progress();
  void write_page(const std::string& status, bool running);
  [[noreturn]] void diverge(int64_t step);
  std::string status() const;

  const Context& context_;
  TrainingPlan& plan_;
  Training& training_;
  Model& model_;
  const TrainConfig& config_;
  Checkpoint checkpoint_;
  RunState& state_;
  RunFolder* folder_;
  RunReport* page_;
  Pace pace_;
  TrainSummary summary_;
  std::vector<double> rates_;  // of the steps not yet recorded
  double next_page_;
  double next_save_;  // in the pace's seconds
};

}  // namespace ag
