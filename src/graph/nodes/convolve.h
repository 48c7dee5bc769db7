// The layer of a graph convolution on the seven-point stencil, or with one tap a pointwise layer.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "graph/graph.h"
#include "graph/lowering.h"
#include "kernels/math/taps.h"

namespace ag::nodes {

inline Stencil stencil_of(const Layer& layer, int dilation, Lowering& lowering) {
  Stencil stencil{lowering.grid(), lowering.links(dilation), dilation, layer.matrices, layer.matrix};
  for (int tap = 0; tap < kTaps; tap += 2) {
    if (layer.degree_taps[tap] == 0) continue;
    stencil.here[math::axis_of(tap)] =
        lowering.degree_scale(dilation, layer.degree_taps[tap], layer.symmetric);
  }
  if (layer.symmetric) stencil.there = stencil.here;
  return stencil;
}

// Takes a Convolve's gradient and its input. Writes the layer's gradient, and yields the input's if any node
// reads that.
class ConvolveBackward final : public NodeKind {
 public:
  ConvolveBackward(const Layer& layer, int dilation) : layer_(layer), dilation_(dilation) {}

  std::string name() const override {
    return layer_.is_pointwise() ? "pointwise backward" : "stencil backward";
  }
  Role role() const override { return Role::kernel; }
  NodeShape shape(std::span<const NodeShape> inputs) const override { return inputs[1]; }
  int64_t cost() const override { return 2 * layer_.weight_count(); }

  void forward(Lowering& lowering) const override {
    float* gradient = lowering.parameter_gradient(layer_);
    lowering.emit(Backpropagate{.stencil = stencil_of(layer_, dilation_, lowering),
                                .input = lowering.input(1),
                                .gradient = lowering.input(0),
                                .weight = lowering.parameters() + layer_.weight_offset,
                                .weight_gradient = gradient + layer_.weight_offset,
                                .bias_gradient = layer_.has_bias ? gradient + layer_.bias_offset() : nullptr,
                                .epilogue = std::get<BackwardEpilogue>(lowering.epilogue())});
  }

 private:
  Layer layer_;
  int dilation_;
};

class Convolve final : public NodeKind {
 public:
  explicit Convolve(const Layer& learned, int tap_distance = 1, Order first = Order::gather)
      : layer(learned), dilation(tap_distance), order(first) {}

  std::string name() const override {
    if (layer.is_pointwise()) return "pointwise";
    return dilation == 1 ? "stencil" : fmt::format("stencil, dilation {}", dilation);
  }

  Role role() const override { return Role::kernel; }
  NodeFacts facts() const override { return {.operation = "convolve", .dilation = dilation}; }
  const Layer* weights() const override { return &layer; }

  NodeShape shape(std::span<const NodeShape> inputs) const override {
    if (inputs[0].channels != layer.inputs) {
      throw std::invalid_argument(
          fmt::format("a layer of {} inputs was given {} channels", layer.inputs, inputs[0].channels));
    }
    return {layer.outputs, inputs[0].level, inputs[0].cell};
  }

  Halo reach(const Halo& required) const override {
    Halo halo = required;
    for (int axis = 0; axis < 3; ++axis) {
      if (layer.matrix[2 * axis] == kUnusedTap) continue;
      halo.values[axis] += dilation;
      // The symmetric norm also counts the taps of the voxel that a tap lands on.
      halo.grid[axis] = std::max(halo.grid[axis], halo.values[axis] + (layer.symmetric ? dilation : 0));
    }
    return halo;
  }

  int64_t cost() const override { return layer.weight_count(); }

  void forward(Lowering& lowering) const override {
    Propagate op{.stencil = stencil_of(layer, dilation, lowering),
                 .input = lowering.input(0),
                 .weight = lowering.parameters() + layer.weight_offset,
                 .bias = lowering.parameters() + layer.bias_offset(),
                 .outputs = layer.outputs,
                 .epilogue = std::get<ForwardEpilogue>(lowering.epilogue()),
                 .margin = margin(lowering, 0)};
    if (order == Order::multiply) {
      op.input = multiply_by_all_matrices(op, lowering);
      op.weight = lowering.constant(channel_selection());
    }
    lowering.emit(op);
  }

  std::vector<NodeId> backward(Graph& graph, NodeId self, NodeId gradient) const override {
    return {graph.add(ConvolveBackward(layer, dilation), {gradient, graph[self].inputs[0]})};
  }

  Layer layer;
  int dilation;
  Order order;  // of the forward pass

 private:
  static std::array<int, 2> margin(Lowering& lowering, int more) {
    const std::optional<Extent> needed = lowering.needed();
    return needed ? std::array{(*needed)[0] + more, (*needed)[1] + more} : std::array{kWholeGrid, kWholeGrid};
  }

  // Multiplying first takes two kernels. This one leaves each voxel's products side by side.
  Tensor multiply_by_all_matrices(const Propagate& whole, Lowering& lowering) const {
    Stencil own_voxel{.grid = whole.stencil.grid, .links = whole.stencil.links, .matrices = 1};
    own_voxel.matrix.fill(kUnusedTap);
    own_voxel.matrix[kSelfTap] = 0;
    const Tensor products = lowering.temporary(layer.matrices * layer.outputs);
    lowering.emit(Propagate{.stencil = own_voxel,
                            .input = whole.input,
                            .weight = whole.weight,
                            .outputs = products.channels,
                            .epilogue = {.output = products},
                            .margin = margin(lowering, dilation),
                            .parts = layer.matrices});
    return products;
  }

  // The weights of the second kernel: matrix m takes product m's channels as they are, and no others.
  std::vector<float> channel_selection() const {
    const int width = layer.matrices * layer.outputs;
    std::vector<float> selection(static_cast<size_t>(width) * width);
    for (int matrix = 0; matrix < layer.matrices; ++matrix) {
      for (int c = 0; c < layer.outputs; ++c) {
        selection[math::weight_index(matrix, matrix * layer.outputs + c, c, width, layer.outputs, 1)] = 1;
      }
    }
    return selection;
  }
};

}  // namespace ag::nodes
