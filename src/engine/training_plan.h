#pragma once

#include "data/sampler.h"
#include "engine/feeder.h"
#include "engine/tiled_plan.h"
#include "engine/training_set.h"
#include "model/training.h"

namespace ag {

// A run's model, data and compiled programs on its device. Making one refuses a run that would not fit.
class TrainingPlan {
 public:
  TrainingPlan(const TrainingSet& set, const Device& device);

  Training& training() { return training_; }
  Runtime& runtime() { return runtime_; }
  Feeder& feeder() { return feeder_; }
  bool streams() const { return streams_; }

  // Enqueues the next step, and returns how many voxels it has.
  int64_t step(double learning_rate);

  // Whether the weights as they stand give a finite loss on the next sample. Training is not affected.
  bool weights_work();

  Scores validate();

  // In training steps' worth of time.
  double validation_cost() const;

 private:
  struct Sizes {
    Capacity patch;
    TiledPlan validation;
    int64_t largest_box;
    size_t spare_memory;
  };

  Sizes fit(size_t memory) const;
  int64_t add_sample(int within_batch);
  Tallies tally(const Volume& volume);

  const TrainingSet& set_;
  const TrainConfig& config_;
  Sampler sampler_;
  Runtime runtime_;
  Sizes sizes_;
  Training training_;
  Feeder feeder_;
  std::optional<Scoring> scoring_;
  bool streams_ = false;
};

}  // namespace ag
