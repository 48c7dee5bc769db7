#pragma once

#include <stdexcept>

#include "graph/graph.h"
#include "graph/lowering.h"

namespace ag::nodes {

// The sum of two tensors: a skip connection, or the gradient of a tensor that is read twice.
class Add final : public NodeKind {
 public:
  std::string name() const override { return "add"; }
  Role role() const override { return Role::addition; }

  NodeShape shape(std::span<const NodeShape> inputs) const override {
    if (inputs.size() != 2 || inputs[0] != inputs[1]) {
      throw std::invalid_argument("add takes two tensors of one shape");
    }
    return inputs[0];
  }

  void forward(Lowering& lowering) const override {
    std::visit([&](auto& epilogue) { epilogue.skip = lowering.side_input(); }, lowering.epilogue());
  }

  std::vector<NodeId> backward(Graph& /*graph*/, NodeId /*self*/, NodeId gradient) const override {
    return {gradient, gradient};
  }
};

}  // namespace ag::nodes
