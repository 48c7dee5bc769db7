#pragma once

#include "model/runtime.h"

namespace ag {

// The compiled training step: one gradient plan for each sample of a batch, then one update.
class Training {
 public:
  // Class weights, if any, must have been resolved.
  Training(Runtime& runtime, const Capacity& capacity, const Config& config);

  // Sets the weights, before the first step.
  void start(std::span<const float> parameters);

  // Adds a sample to the batch. The first one must have opens_batch set.
  void add_sample(const Sample& sample);
  void update(double learning_rate);

  // Whether the batch so far has a finite loss. Waits for the device.
  bool loss_is_finite() const;

  int64_t steps() const { return steps_; }

  // The losses of the steps since the last call, of which there may be up to kLossHistory. NaN from the first
  // step on whose loss or gradient was not finite. Waits for the device.
  std::vector<double> take_losses();

  // What is validated and saved: the running average if there is one, else the weights.
  const Tensor& model_weights() const { return update_.average ? update_.average : update_.weights; }
  const Tensor& last_good_weights() const { return update_.last_good; }
  const Tensor& gradient() const { return update_.gradient; }

 private:
  Runtime& runtime_;
  Step* step_;
  Update update_;
  Program gradient_program_;
  Program update_program_;
  int64_t steps_ = 0;
  int64_t reported_steps_ = 0;
};

}  // namespace ag
