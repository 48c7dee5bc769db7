#pragma once

#include <map>

#include "model/runtime.h"

namespace ag {

// Lays a network out as a flat list of operations with their buffers assigned, for grids of up to `capacity`
// voxels. Call the members in the order in which they are declared.
class Plan {
 public:
  Plan(Runtime& runtime, int64_t capacity, const Tensor& weights);

  // Loads the current sample. Returns its target, unless that has no channels.
  Tensor crop(int target_channels);

  // Returns the last layer's output, in fp32. Training adds dropout and saves what backward() needs.
  Tensor forward(bool training);

  void add(const Operation& operation) { operations_.push_back(operation); }

  // Takes the output's gradient from the output's place, and writes the parameters' gradient.
  void backward(const Tensor& output, const Tensor& parameter_gradient);

  std::span<const Operation> operations() const { return operations_; }
  Program compile() const { return runtime_.backend().compile(operations_); }

  const Grid* grid() const { return &runtime_.sample()->grid; }
  Tensor take(int channels, Element element = Element::fp32);

 private:
  struct Saved {
    Tensor input;  // after dropout
    Tensor slope;
  };

  const Link* links(int dilation);
  const float* scale(int dilation, unsigned taps);
  Stencil stencil(const Layer& layer);
  Dropout dropout(size_t layer) const;

  Runtime& runtime_;
  const Network& network_;
  int64_t capacity_;
  const float* weights_;
  Tensor input_;
  uint8_t* mask_ = nullptr;
  std::map<int, const Link*> links_;
  std::map<std::pair<int, unsigned>, const float*> scales_;
  std::vector<Saved> saved_;
  std::vector<Operation> operations_;
};

}  // namespace ag
