#pragma once

#include "graph/graph.h"
#include "graph/lowering.h"

namespace ag::nodes {

// Dropout, in training only. The sample's key and the stream decide which elements are dropped, so the same
// node drops the same elements of the gradient. Give each use its own stream.
class Drop final : public NodeKind {
 public:
  Drop(float share, uint32_t random_stream) : rate(share), stream(random_stream) {}

  std::string name() const override { return "dropout"; }
  NodeFacts facts() const override { return {.operation = "dropout", .rate = rate}; }
  Role role() const override { return Role::dropout; }

  void forward(Lowering& lowering) const override {
    const Dropout dropout{lowering.random_key(), stream, rate};
    std::visit([&](auto& epilogue) { epilogue.dropout = dropout; }, lowering.epilogue());
  }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(*this, {gradient})};
  }

  float rate;
  uint32_t stream;
};

}  // namespace ag::nodes
