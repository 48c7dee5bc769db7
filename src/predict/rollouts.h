// What `rollout` asks of a batch: its checks, and the memory for the states that are fed back.
#pragma once

#include "inputs/inputs.h"

namespace ag {

class Rollouts {
 public:
  // `steps` is 0 for none. Refuses a model that cannot be fed its own predictions, and fails the files that
  // it cannot be rolled out on.
  Rollouts(int steps, std::span<const Model> models, std::span<BatchFile> files, bool with_target,
           size_t memory, const Log& log);

  int steps() const { return std::max(steps_, 1); }
  size_t reserved_bytes() const { return reserved_bytes_; }

  // To be scored, a rollout ends with its file.
  int steps_from(const VolumeFile& file, int frame) const;

  // Each step waits for the one before, so several rollouts go side by side to keep the cores busy.
  int side_by_side(const BatchFile& file) const;

  // Null for no rollout.
  std::shared_ptr<PredictedStates> new_states(const BatchFile& file) const;

 private:
  PredictedStates::Shape shape_for(const BatchFile& file) const;

  int steps_;
  std::span<const Model> models_;
  bool with_target_;
  size_t most_bytes_;
  size_t reserved_bytes_ = 0;
};

}  // namespace ag
