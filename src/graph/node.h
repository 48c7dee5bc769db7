// A node computes one tensor from those of earlier nodes. All that depends on its kind is in that kind's file
// in graph/nodes.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

struct Graph;
struct Layer;
class Lowering;

// A node's position in its graph.
using NodeId = int;

// A tensor's shape, apart from the extent of the sample, which is known only when a program runs.
struct NodeShape {
  bool operator==(const NodeShape&) const = default;

  int channels = 0;
  int level = 0;         // 0 is the finest
  Extent cell{1, 1, 1};  // the voxels of the finest level in one of this level
};

// What is required of a tensor around the cells whose results count, in voxels of its level.
struct Halo {
  Extent values{};  // how far it must be right
  Extent grid{};    // how far its grid must go on, which is further where a norm counts neighbours
};

// How a node takes part in a kernel. The last three are the stages of an epilogue: the element-wise work that
// a kernel does on its result before it stores that.
enum class Role {
  given,         // its tensor comes from outside the graph
  kernel,        // it runs a kernel that has an epilogue
  plain_kernel,  // it runs a kernel that has none
  activation,
  addition,
  dropout,
};

// What a node of an architecture computes, for a program that builds the model again in its own terms.
struct NodeFacts {
  std::string operation;  // input, convolve, activate, add, dropout, restrict, prolong, fold or unfold
  int dilation = 1;
  Activation activation = Activation::none;
  float rate = 0;          // of dropout
  Extent factor{1, 1, 1};  // of a change of level
};

class NodeKind {
 public:
  virtual ~NodeKind() = default;

  // For `explain`.
  virtual std::string name() const = 0;
  virtual Role role() const = 0;
  virtual NodeFacts facts() const { return {name()}; }

  // Throws std::invalid_argument if the inputs do not fit.
  virtual NodeShape shape(std::span<const NodeShape> inputs) const { return inputs.front(); }

  // What it requires of its inputs, given what is required of it.
  virtual Halo reach(const Halo& required) const { return required; }

  // Whether it only rearranges its input's values, so that both tensors must have one precision.
  virtual bool rearranges() const { return false; }

  // The layer whose weights it learns, if any.
  virtual const Layer* weights() const { return nullptr; }

  // Multiply-adds with weights, for each voxel of its result.
  virtual int64_t cost() const { return 0; }

  // A kernel emits its operations. A stage of an epilogue fills in its part of that.
  virtual void forward(Lowering& lowering) const = 0;

  // Given the gradient of node `self`, adds the nodes that compute each input's, and returns them. Kinds that
  // only passes make have no such rule.
  virtual std::vector<NodeId> backward(Graph& graph, NodeId self, NodeId gradient) const;
};

struct Node {
  // Null if it is of another kind.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(kind.get());
  }

  bool is_elementwise() const {
    const Role role = kind->role();
    return role == Role::activation || role == Role::addition || role == Role::dropout;
  }

  bool is_backward() const { return derived_from.has_value(); }

  std::shared_ptr<const NodeKind> kind;
  std::vector<NodeId> inputs;
  NodeShape shape;
  std::optional<NodeId> derived_from;  // in the backward pass: the forward node whose rule made it
};

}  // namespace ag
