#pragma once

#include "graph/graph.h"
#include "graph/lowering.h"

namespace ag::nodes {

// A copy that may change the precision. It stands between a hidden tensor and an output, which is in fp32.
class Convert final : public NodeKind {
 public:
  std::string name() const override { return "convert"; }
  Role role() const override { return Role::plain_kernel; }

  void forward(Lowering& lowering) const override {
    const Tensor result =
        std::visit([](const auto& stored) { return result_of(stored); }, lowering.epilogue());
    lowering.emit(Cast{lowering.grid(), lowering.input(0), result});
  }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(Convert(), {gradient})};
  }
};

}  // namespace ag::nodes
