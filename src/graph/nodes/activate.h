#pragma once

#include "config/names.h"
#include "graph/graph.h"
#include "graph/lowering.h"

namespace ag::nodes {

// A gradient times the slope that the forward pass saved.
class ActivateBackward final : public NodeKind {
 public:
  explicit ActivateBackward(Activation function) : function_(function) {}

  std::string name() const override { return name_of(function_) + " backward"; }
  Role role() const override { return Role::activation; }

  void forward(Lowering& lowering) const override {
    const SavedSlope saved = lowering.saved_slope();
    auto& epilogue = std::get<BackwardEpilogue>(lowering.epilogue());
    epilogue.activation = function_;
    epilogue.output = saved.output;
    epilogue.signs = saved.signs;
    epilogue.slope = saved.slope;
  }

 private:
  Activation function_;
};

class Activate final : public NodeKind {
 public:
  explicit Activate(Activation function) : function_(function) {}

  std::string name() const override { return name_of(function_); }
  NodeFacts facts() const override { return {.operation = "activate", .activation = function_}; }
  Role role() const override { return Role::activation; }

  void forward(Lowering& lowering) const override {
    const SavedSlope saved = lowering.saved_slope();
    auto& epilogue = std::get<ForwardEpilogue>(lowering.epilogue());
    epilogue.activation = function_;
    epilogue.signs = saved.signs;
    epilogue.slope = saved.slope;
  }

  std::vector<NodeId> backward(Graph& graph, NodeId /*self*/, NodeId gradient) const override {
    return {graph.add(ActivateBackward(function_), {gradient})};
  }

  bool output_tells_slope() const { return function_ != Activation::gelu; }
  bool sign_tells_slope() const {
    return function_ == Activation::relu || function_ == Activation::leaky_relu;
  }

 private:
  Activation function_;
};

}  // namespace ag::nodes
