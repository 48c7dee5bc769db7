#pragma once

#include "base/text.h"
#include "graph/nodes/transfer.h"

namespace ag::nodes {

// Sums the gradients of each coarse voxel's children.
class ProlongBackward final : public NodeKind {
 public:
  explicit ProlongBackward(const Extent& factor) : factor_(factor) {}

  std::string name() const override { return "prolong backward"; }
  Role role() const override { return Role::kernel; }
  NodeShape shape(std::span<const NodeShape> inputs) const override { return coarser(inputs[0], factor_); }
  void forward(Lowering& lowering) const override { emit_to_coarse(lowering, factor_); }

 private:
  Extent factor_;
};

// To the next finer level: each voxel takes its parent's value.
class Prolong final : public NodeKind {
 public:
  explicit Prolong(const Extent& factor) : factor_(factor) {}

  std::string name() const override { return "prolong " + describe(factor_); }
  NodeFacts facts() const override { return {.operation = "prolong", .factor = factor_}; }
  Role role() const override { return Role::kernel; }
  NodeShape shape(std::span<const NodeShape> inputs) const override { return finer(inputs[0], factor_); }
  Halo reach(const Halo& required) const override { return halo_of_parents(required, factor_); }

  void forward(Lowering& lowering) const override { emit_to_fine(lowering, factor_); }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(ProlongBackward(factor_), {gradient})};
  }

 private:
  Extent factor_;
};

}  // namespace ag::nodes
