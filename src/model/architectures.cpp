#include "model/architectures.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ag {
namespace {

class Chain {
 public:
  Chain(const ModelConfig& model, int inputs) : model_(model), width_(inputs) {}

  void add(Layer layer) {
    layer.level = level_ += layer.kind == LayerKind::restriction    ? 1
                            : layer.kind == LayerKind::prolongation ? -1
                                                                    : 0;
    layer.inputs = width_;
    if (layer.outputs == 0) layer.outputs = width_;
    assign_matrices(layer);
    if (!layers_.empty()) layer.weight_offset = layers_.back().end_offset();
    if (!layers_.empty() && layer.learns()) layer.dropout = static_cast<float>(model_.dropout);
    width_ = layer.outputs;
    layers_.push_back(layer);
  }

  void add_stage() {
    for (int i = 0; i < model_.depth; ++i) add({.activation = model_.activation, .residual = true});
  }

  int width() const { return width_; }
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  void assign_matrices(Layer& layer) const {
    layer.matrix.fill(kUnusedTap);
    if (layer.kind == LayerKind::pointwise) layer.matrix[kSelfTap] = layer.matrices++;
    if (layer.kind != LayerKind::stencil) return;
    const int taps_per_matrix = model_.weights == Weights::shared ? 6
                                : model_.weights == Weights::axis ? 2
                                                                  : 1;
    for (int tap = 0; tap < kSelfTap; ++tap) layer.matrix[tap] = tap / taps_per_matrix;
    layer.matrices = kSelfTap / taps_per_matrix;
    if (model_.self == SelfTerm::none) return;
    layer.matrix[kSelfTap] =
        model_.self == SelfTerm::loop && model_.weights == Weights::shared ? 0 : layer.matrices++;
  }

  const ModelConfig& model_;
  std::vector<Layer> layers_;
  int width_;
  int level_ = 0;
};

void add_stack(Chain& chain, const ModelConfig& model, int outputs) {
  for (size_t i = 0; i < model.channels.size(); ++i) {
    chain.add({.outputs = model.channels[i],
               .dilation = model.dilation[i % model.dilation.size()],
               .activation = model.activation,
               .residual = model.residual && i > 0 && model.channels[i] == chain.width()});
  }
  chain.add({.outputs = outputs, .dilation = model.dilation.back()});
}

// Widths change on the coarser of two levels, where that is cheap.
void add_cycle(Chain& chain, const ModelConfig& model, int outputs) {
  chain.add({.outputs = model.channels.front(), .activation = model.activation});
  chain.add_stage();
  for (size_t level = 1; level < model.channels.size(); ++level) {
    chain.add({.kind = LayerKind::restriction});
    chain.add({.kind = LayerKind::pointwise, .outputs = model.channels[level]});
    chain.add_stage();
  }
  for (size_t level = model.channels.size() - 1; level-- > 0;) {
    chain.add({.kind = LayerKind::pointwise, .outputs = model.channels[level]});
    chain.add({.kind = LayerKind::prolongation});
    chain.add_stage();
  }
  chain.add({.kind = LayerKind::pointwise, .outputs = outputs});
}

}  // namespace

std::vector<Layer> layers_of(const ModelConfig& model, int inputs, int outputs) {
  Chain chain(model, inputs);
  (model.architecture == Architecture::gcn ? add_stack : add_cycle)(chain, model, outputs);
  return chain.layers();
}

void resolve_coarsening(ModelConfig& model, Extent extent, const std::optional<Spacing>& spacing) {
  if (model.architecture != Architecture::multigrid || !model.coarsening.empty()) return;
  constexpr int kShortAxis = 8;
  Spacing sizes = spacing.value_or(kUnitCubes);
  while (model.coarsening.size() + 1 < model.channels.size()) {
    const int longest = std::ranges::max(extent);
    const auto is_long = [&](int axis) {
      return extent[axis] > 1 && (extent[axis] >= kShortAxis || 2 * extent[axis] > longest);
    };
    double finest = INFINITY;
    for (int axis = 0; axis < 3; ++axis) {
      if (is_long(axis)) finest = std::min(finest, sizes[axis]);
    }
    // Up to a ratio of sqrt(2), halving an axis with the finest leaves the voxels nearer to cubes.
    Extent& factor = model.coarsening.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      factor[axis] = is_long(axis) && sizes[axis] <= std::numbers::sqrt2 * finest ? 2 : 1;
      extent[axis] = ceil_div(extent[axis], factor[axis]);
      sizes[axis] *= factor[axis];
    }
  }
}

}  // namespace ag
