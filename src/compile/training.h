#pragma once

#include "compile/runtime.h"

namespace ag {

// The compiled training step: one gradient plan for each sample of a batch, then one update.
class Training {
 public:
  // The weights, the last good ones, Adam's two moments, and the running average if there is one.
  static constexpr size_t kStateArrays = 5;
  using State = std::array<std::vector<float>, kStateArrays>;

  // Class weights, if any, must have been resolved. `target_offset` takes each channel of the target back to
  // the file's zero, for the losses that measure from there. If `stacked` is over 1, each sample is so many
  // of the batch's, which are already augmented.
  Training(Runtime& runtime, const Capacity& capacity, const Config& config,
           const std::vector<double>& target_offset = {}, int stacked = 1);

  // Sets the weights, before the first step.
  void start(std::span<const float> parameters);

  State state() const;
  void resume(const State& state, int64_t steps);

  // Adds a sample to the batch. The first one must have opens_batch set.
  void add_sample(const Sample& sample);

  // With train.unroll, a sample's output also feeds later ones. These are laid out as tensors are.
  struct SampleGradients {
    std::vector<float> input;
    std::vector<float> output;
  };

  // The same, given the gradient by this sample's output of the later ones' losses.
  SampleGradients add_sample(const Sample& sample, std::vector<float> later_gradient);

  // Has `sum` add other processes' shares to the batch's gradient and loss, which it gets as one array.
  void combine(const std::function<void(std::span<float>)>& sum);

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
  std::array<Tensor, kStateArrays> state_tensors() const;

  Runtime& runtime_;
  Step* step_;
  Accumulate accumulate_;
  Update update_;
  Program gradient_program_;
  Tensor later_gradient_;  // these three only with train.unroll
  Tensor input_gradient_;
  Tensor output_gradient_;
  Program update_program_;
  int64_t steps_ = 0;
  int64_t reported_steps_ = 0;
};

}  // namespace ag
