#pragma once

#include "compile/lower.h"

namespace ag {

// A list of operations that a network's passes can be added to. Load the inputs, call forward(), add the
// losses, call backward(), and compile.
class Plan : public OperationList {
 public:
  struct Output {
    Tensor values;  // in fp32
    GridId grid;
  };

  Plan(Runtime& runtime, const Capacity& capacity, const Tensor& weights,
       Purpose purpose = Purpose::inference);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  Geometry& geometry() { return geometry_; }

  // Takes a tensor for each input, in the runtime's precision, and returns one for each head. Memory that is
  // not the plan's own is only read.
  std::vector<Output> forward(const std::vector<Tensor>& inputs);

  // Takes each head's gradient, in fp32 and zero outside the mask and in padding. It may be the output's own
  // tensor. Writes the gradient of every layer that is used, and returns the inputs' if the purpose has them.
  std::vector<Tensor> backward(const std::vector<Tensor>& output_gradients, const Tensor& parameter_gradient);

 private:
  void give(const std::vector<NodeId>& nodes, const std::vector<Tensor>& tensors);

  Geometry geometry_;
  GraphLowering lowering_;
};

}  // namespace ag
