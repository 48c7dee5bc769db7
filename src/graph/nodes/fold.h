// Changes of level that lose nothing: a coarse voxel holds the channels of its children side by side. They
// are also known as space-to-depth and depth-to-space.
#pragma once

#include "base/text.h"
#include "graph/nodes/transfer.h"

namespace ag::nodes {

// To the next coarser level. A child that does not exist gives zeros.
class Fold final : public NodeKind {
 public:
  explicit Fold(const Extent& factor) : factor_(factor) {}

  std::string name() const override { return "fold " + describe(factor_); }
  NodeFacts facts() const override { return {.operation = "fold", .factor = factor_}; }
  Role role() const override { return Role::kernel; }
  bool rearranges() const override { return true; }
  Halo reach(const Halo& required) const override { return halo_of_children(required, factor_); }

  NodeShape shape(std::span<const NodeShape> inputs) const override {
    NodeShape shape = coarser(inputs[0], factor_);
    shape.channels *= static_cast<int>(voxel_count(factor_));
    return shape;
  }

  void forward(Lowering& lowering) const override {
    emit_transfer(lowering, factor_, true, lowering.shares(), true);
  }

  std::vector<NodeId> backward(Graph& graph, NodeId self, NodeId gradient) const override;

 private:
  Extent factor_;
};

// To the next finer level. As the gradient of a Fold, it gives zeros to a child that does not exist.
class Unfold final : public NodeKind {
 public:
  explicit Unfold(const Extent& factor, bool is_gradient = false)
      : factor_(factor), is_gradient_(is_gradient) {}

  std::string name() const override { return "unfold " + describe(factor_); }
  NodeFacts facts() const override { return {.operation = "unfold", .factor = factor_}; }
  Role role() const override { return Role::kernel; }
  bool rearranges() const override { return true; }
  Halo reach(const Halo& required) const override { return halo_of_parents(required, factor_); }

  NodeShape shape(std::span<const NodeShape> inputs) const override {
    NodeShape shape = finer(inputs[0], factor_);
    if (shape.channels % voxel_count(factor_) != 0) {
      throw std::invalid_argument("the channels cannot be shared equally among a cell's children");
    }
    shape.channels /= static_cast<int>(voxel_count(factor_));
    return shape;
  }

  void forward(Lowering& lowering) const override {
    emit_transfer(lowering, factor_, false, is_gradient_ ? lowering.shares() : nullptr, true);
  }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(Fold(factor_), {gradient})};
  }

 private:
  Extent factor_;
  bool is_gradient_;
};

inline std::vector<NodeId> Fold::backward(Graph& graph, NodeId /*self*/, NodeId gradient) const {
  return {graph.add(Unfold(factor_, true), {gradient})};
}

}  // namespace ag::nodes
