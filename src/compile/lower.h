// The pass that turns fused nodes into operations, by each node's forward rule.
#pragma once

#include "compile/fuse.h"
#include "compile/geometry.h"
#include "graph/lowering.h"

namespace ag {

class GraphLowering final : private Lowering {
 public:
  GraphLowering(PlacedGraph placed, OperationList& list, Geometry& geometry, const Tensor& weights);

  const Graph& graph() const { return graph_; }
  GridId grid_of(NodeId id) const { return placements_[id].grid; }

  // Sets the tensor of a node that comes from outside the graph.
  void give(NodeId id, const Tensor& given);

  // Absent unless the node is stored.
  Tensor tensor_of(NodeId id);

  void lower_forward();
  void lower_backward(const Tensor& parameter_gradient);

 private:
  void lower(const FusedKernel& kernel);
  AnyEpilogue epilogue_storing(const FusedKernel& kernel);
  Element element_of(NodeId id) const;
  const Node& node() const { return graph_[node_]; }

  AnyEpilogue& epilogue() override { return epilogue_; }
  Tensor input(int index) override { return tensor_of(node().inputs.at(index)); }
  const Grid* grid() override { return list_.grid(grid_of(node_)); }
  const Grid* input_grid() override { return list_.grid(grid_of(node().inputs.at(0))); }
  void emit(const Operation& operation) override { list_.add(operation, grid_of(node_), fused_); }
  std::optional<Extent> needed() override { return placements_[node_].needed; }
  const Link* links(int dilation) override { return geometry_.links(grid_of(node_), dilation); }
  const float* degree_scale(int dilation, unsigned taps, bool square_root) override;
  const float* shares() override;
  const float* parameters() override { return weights_.floats(); }
  float* parameter_gradient(const Layer& layer) override;
  Tensor temporary(int channels) override { return list_.hidden_tensor(channels, grid_of(node_)); }
  const float* constant(std::span<const float> values) override;
  Tensor side_input() override;
  SavedSlope saved_slope() override;
  const uint64_t* random_key() override { return &list_.runtime().sample()->random_key; }

  Graph graph_;
  std::vector<Placement> placements_;
  Fusion fusion_;
  OperationList& list_;
  Geometry& geometry_;
  Tensor weights_;
  std::vector<Tensor> tensors_;
  std::map<NodeId, SavedSlope> saved_slopes_;

  // The nth use of any layer writes its gradient into the nth of these, and the rest are then added to the
  // first.
  std::vector<Tensor> parameter_gradients_;
  std::map<int64_t, size_t> uses_;  // so far, by the layer's offset

  // The kernel that is being lowered.
  std::vector<NodeId> fused_;
  AnyEpilogue epilogue_;
  NodeId node_ = 0;      // whose rule is running
  NodeId computed_ = 0;  // whose value the epilogue has reached
};

}  // namespace ag
