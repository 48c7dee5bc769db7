#pragma once

#include "base/text.h"
#include "graph/nodes/transfer.h"

namespace ag::nodes {

// Hands each coarse voxel's gradient to its children, by their shares.
class RestrictBackward final : public NodeKind {
 public:
  explicit RestrictBackward(const Extent& factor) : factor_(factor) {}

  std::string name() const override { return "restrict backward"; }
  Role role() const override { return Role::kernel; }
  NodeShape shape(std::span<const NodeShape> inputs) const override { return finer(inputs[0], factor_); }
  void forward(Lowering& lowering) const override { emit_to_fine(lowering, factor_, lowering.shares()); }

 private:
  Extent factor_;
};

// To the next coarser level: each voxel is the mean of those of its children that exist. A factor is 1 or 2.
class Restrict final : public NodeKind {
 public:
  explicit Restrict(const Extent& factor) : factor_(factor) {}

  std::string name() const override { return "restrict " + describe(factor_); }
  NodeFacts facts() const override { return {.operation = "restrict", .factor = factor_}; }
  Role role() const override { return Role::kernel; }
  NodeShape shape(std::span<const NodeShape> inputs) const override { return coarser(inputs[0], factor_); }
  Halo reach(const Halo& required) const override { return halo_of_children(required, factor_); }

  void forward(Lowering& lowering) const override { emit_to_coarse(lowering, factor_, lowering.shares()); }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(RestrictBackward(factor_), {gradient})};
  }

 private:
  Extent factor_;
};

}  // namespace ag::nodes
