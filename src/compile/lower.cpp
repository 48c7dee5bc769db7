#include "compile/lower.h"

#include <stdexcept>

#include "graph/nodes/copy.h"

namespace ag {

GraphLowering::GraphLowering(PlacedGraph placed, OperationList& list, Geometry& geometry,
                             const Tensor& weights)
    : graph_(std::move(placed.graph)),
      placements_(std::move(placed.placements)),
      fusion_(fuse(graph_)),
      list_(list),
      geometry_(geometry),
      weights_(weights),
      tensors_(graph_.nodes.size()) {}

Element GraphLowering::element_of(NodeId id) const {
  return graph_.is_outer(id) ? Element::fp32 : list_.runtime().element();
}

void GraphLowering::give(NodeId id, const Tensor& given) {
  const int channels = graph_[id].shape.channels;
  if (!given || given.channels != channels || given.pitch != pitch_of(channels) ||
      given.element != element_of(id)) {
    throw std::invalid_argument(
        "a tensor does not have the channels, pitch or precision that the graph takes");
  }
  tensors_[id] = given;
}

Tensor GraphLowering::tensor_of(NodeId id) {
  if (!tensors_[id] && fusion_.stored[id]) {
    tensors_[id] = list_.tensor(graph_[id].shape.channels, element_of(id), grid_of(id));
  }
  return tensors_[id];
}

void GraphLowering::lower_forward() {
  for (const FusedKernel& kernel : fusion_.kernels) {
    if (!graph_[kernel.last()].is_backward()) lower(kernel);
  }
}

void GraphLowering::lower_backward(const Tensor& parameter_gradient) {
  parameter_gradients_ = {parameter_gradient};
  for (const FusedKernel& kernel : fusion_.kernels) {
    if (graph_[kernel.last()].is_backward()) lower(kernel);
  }
  // Only now, since a back end need not finish any layer's gradient before its last layer has run.
  for (const Tensor& further : std::span(parameter_gradients_).subspan(1)) {
    list_.add_over_parameters(
        AddGradients{padded_count(graph_.parameter_count()), further, parameter_gradient});
  }
}

void GraphLowering::lower(const FusedKernel& kernel) {
  const NodeId first = kernel.main ? *kernel.main : kernel.epilogue.front();
  fused_ = kernel.epilogue;
  if (kernel.main) fused_.insert(fused_.begin(), first);
  epilogue_ = epilogue_storing(kernel);
  computed_ = kernel.main ? first : graph_[first].inputs[0];
  for (const NodeId stage : kernel.epilogue) {
    node_ = stage;
    node().kind->forward(*this);
    computed_ = stage;
  }
  node_ = first;
  if (kernel.main) return node().kind->forward(*this);
  nodes::Copy().forward(*this);
}

// An epilogue stores its result, and may also store what its last stage was given.
AnyEpilogue GraphLowering::epilogue_storing(const FusedKernel& kernel) {
  const Node& last = graph_[kernel.last()];
  const Tensor result = tensor_of(kernel.last());
  const Tensor before_last = fused_.size() > 1 ? tensor_of(fused_[fused_.size() - 2]) : Tensor{};
  if (last.is_backward()) return BackwardEpilogue{.whole = before_last, .gated = result};
  if (last.kind->role() == Role::dropout) return ForwardEpilogue{.output = before_last, .dropped = result};
  return ForwardEpilogue{.output = result};
}

const float* GraphLowering::degree_scale(int dilation, unsigned taps, bool square_root) {
  return geometry_.degree_scale(grid_of(node_), dilation, taps, square_root);
}

const float* GraphLowering::shares() {
  const NodeId from = node().inputs.at(0);
  return geometry_.shares(grid_of(node().shape.level > graph_[from].shape.level ? node_ : from));
}

float* GraphLowering::parameter_gradient(const Layer& layer) {
  const size_t use = uses_[layer.weight_offset]++;
  if (use == parameter_gradients_.size()) parameter_gradients_.push_back(list_.runtime().keep_parameters());
  return parameter_gradients_[use].floats();
}

const float* GraphLowering::constant(std::span<const float> values) {
  return list_.runtime().workspace().keep_copy(values);
}

Tensor GraphLowering::side_input() { return input(node().inputs.at(0) == computed_ ? 1 : 0); }

SavedSlope GraphLowering::saved_slope() {
  if (node().is_backward()) return saved_slopes_.at(*node().derived_from);
  const auto source = fusion_.slopes.find(node_);
  if (source == fusion_.slopes.end()) return {};
  SavedSlope& saved = saved_slopes_[node_];
  const int channels = node().shape.channels;
  switch (source->second.kind) {
    case SlopeSource::Kind::kept_tensor: saved.output = tensor_of(source->second.tensor); break;
    case SlopeSource::Kind::saved_slope: saved.slope = temporary(channels); break;
    case SlopeSource::Kind::saved_signs:
      saved.signs = list_.array<uint8_t>(padded_count(list_.capacity(grid_of(node_))) * pitch_of(channels));
  }
  return saved;
}

}  // namespace ag
