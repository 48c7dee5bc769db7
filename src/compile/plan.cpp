#include "compile/plan.h"

#include <stdexcept>

namespace ag {

Plan::Plan(Runtime& runtime, const Capacity& capacity, const Tensor& weights, Purpose purpose)
    : OperationList(runtime, capacity),
      geometry_(*this),
      lowering_(runtime.network().graph_for(purpose), *this, geometry_, weights) {}

void Plan::give(const std::vector<NodeId>& nodes, const std::vector<Tensor>& tensors) {
  if (tensors.size() != nodes.size())
    throw std::invalid_argument("the graph takes another number of tensors");
  for (size_t i = 0; i < nodes.size(); ++i) lowering_.give(nodes[i], tensors[i]);
}

std::vector<Plan::Output> Plan::forward(const std::vector<Tensor>& inputs) {
  give(lowering_.graph().inputs, inputs);
  lowering_.lower_forward();
  std::vector<Output> outputs;
  for (const NodeId id : lowering_.graph().outputs)
    outputs.push_back({lowering_.tensor_of(id), lowering_.grid_of(id)});
  return outputs;
}

std::vector<Tensor> Plan::backward(const std::vector<Tensor>& output_gradients,
                                   const Tensor& parameter_gradient) {
  give(lowering_.graph().output_gradients, output_gradients);
  lowering_.lower_backward(parameter_gradient);
  std::vector<Tensor> gradients;
  for (const NodeId id : lowering_.graph().input_gradients) gradients.push_back(lowering_.tensor_of(id));
  return gradients;
}

}  // namespace ag
