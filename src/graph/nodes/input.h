#pragma once

#include "graph/node.h"

namespace ag::nodes {

// A tensor that the caller gives: one of the graph's inputs, or the gradient of one of its outputs.
class Input final : public NodeKind {
 public:
  Input(std::string name, const NodeShape& shape) : name_(std::move(name)), shape_(shape) {}

  std::string name() const override { return name_; }
  Role role() const override { return Role::given; }
  NodeShape shape(std::span<const NodeShape> /*inputs*/) const override { return shape_; }
  void forward(Lowering& /*lowering*/) const override {}

  std::vector<NodeId> backward(Graph& /*graph*/, NodeId /*self*/, NodeId /*gradient*/) const override {
    return {};
  }

 private:
  std::string name_;
  NodeShape shape_;
};

}  // namespace ag::nodes
