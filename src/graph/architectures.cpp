#include "graph/architectures.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/nodes/activate.h"
#include "graph/nodes/add.h"
#include "graph/nodes/convolve.h"
#include "graph/nodes/drop.h"
#include "graph/nodes/fold.h"
#include "graph/nodes/prolong.h"
#include "graph/nodes/restrict.h"

namespace ag {
namespace {

// The blocks that architectures are made of. Each takes a node and returns the one with its result.
class Blocks {
 public:
  struct Options {
    int dilation = 1;
    Activation activation = Activation::none;
    bool residual = false;
    double gain = 1;  // on the first weights
  };

  Blocks(const ModelConfig& model, Graph& graph) : model_(model), graph_(graph) {}

  int width(NodeId x) const { return graph_[x].shape.channels; }

  NodeId stencil(NodeId x, int outputs, const Options& options) {
    const int level = graph_[x].shape.level - (model_.has_stem() ? 1 : 0);
    const std::string axes = model_.taps.empty() ? "zyx" : model_.taps[level];
    return convolution(x, Layer::stencil(model_, width(x), outputs, axes), options);
  }

  NodeId pointwise(NodeId x, int outputs, const Options& options) {
    return convolution(x, Layer::pointwise(model_, width(x), outputs), options);
  }

  NodeId fold(NodeId x) { return model_.has_stem() ? graph_.add(nodes::Fold(model_.stem), {x}) : x; }
  NodeId unfold(NodeId x) { return model_.has_stem() ? graph_.add(nodes::Unfold(model_.stem), {x}) : x; }

  NodeId restriction(NodeId x, const Extent& factor) {
    ++blocks_;
    return graph_.add(nodes::Restrict(factor), {x});
  }

  NodeId prolongation(NodeId x, const Extent& factor, NodeId skip) {
    ++blocks_;
    return graph_.add(nodes::Add(), {graph_.add(nodes::Prolong(factor), {x}), skip});
  }

 private:
  NodeId convolution(NodeId x, Layer layer, const Options& options) {
    // He's rule, damped on residual branches so that a deep stack starts near the identity.
    layer.initial_deviation =
        (options.residual ? 0.4 : options.gain) * layer.he_deviation(options.activation);
    layer.level = graph_[x].shape.level;

    NodeId y = x;
    const auto rate = static_cast<float>(model_.dropout);
    if (rate > 0 && blocks_ > 0) y = graph_.add(nodes::Drop(rate, blocks_), {y});
    y = graph_.add(nodes::Convolve(graph_.add_layer(layer), options.dilation, order_of(layer)), {y});
    if (options.activation != Activation::none) y = graph_.add(nodes::Activate(options.activation), {y});
    ++blocks_;
    return options.residual ? graph_.add(nodes::Add(), {y, x}) : y;
  }

  Order order_of(const Layer& layer) {
    if (!layer.narrows()) return Order::gather;
    return model_.order.empty() ? faster_order(layer) : model_.order[narrowing_++ % model_.order.size()];
  }

  const ModelConfig& model_;
  Graph& graph_;
  uint32_t blocks_ = 0;   // so far; a block's number is the random stream of its dropout
  size_t narrowing_ = 0;  // layers so far that have a choice of order
};

NodeId gcn(Blocks& blocks, const ModelConfig& model, NodeId x, int outputs) {
  for (size_t i = 0; i < model.channels.size(); ++i) {
    x = blocks.stencil(x, model.channels[i],
                       {.dilation = model.dilation[i % model.dilation.size()],
                        .activation = model.activation,
                        .residual = model.residual && i > 0 && model.channels[i] == blocks.width(x)});
  }
  return blocks.stencil(x, outputs, {.dilation = model.dilation.back()});
}

NodeId stage(Blocks& blocks, const ModelConfig& model, NodeId x) {
  const bool residual = model.stage == StageKind::residual;
  for (int i = 0; i < model.depth; ++i) {
    x = blocks.stencil(x, blocks.width(x), {.activation = model.activation, .residual = residual});
  }
  return x;
}

// Nothing normalises a plain V-cycle or a row of cycles, so their layers that end a level start small.
// Otherwise each level would add its variance to the next, and the first steps would be spent on undoing
// confident guesses.
Blocks::Options damped(const ModelConfig& model, double gain) {
  return {.gain = model.stage == StageKind::plain || model.cycles ? gain : 1};
}

// Widths change on the coarser of two levels, where that is cheap.
NodeId v_cycle(Blocks& blocks, const ModelConfig& model, NodeId x, size_t level) {
  const NodeId fine = stage(blocks, model, x);
  if (level + 1 == model.channels.size()) return fine;
  const Extent& factor = model.coarsening[level];
  NodeId coarse = blocks.pointwise(blocks.restriction(fine, factor), model.channels[level + 1], {});
  coarse =
      blocks.pointwise(v_cycle(blocks, model, coarse, level + 1), model.channels[level], damped(model, 0.5));
  return stage(blocks, model, blocks.prolongation(coarse, factor, fine));
}

NodeId multigrid(Blocks& blocks, const ModelConfig& model, NodeId x, int outputs) {
  x = blocks.fold(x);
  // A stencil on many folded channels would cost more than all the layers after it.
  const int width = model.channels.front();
  x = model.has_stem() && blocks.width(x) > width
          ? blocks.pointwise(x, width, {.activation = model.activation})
          : blocks.stencil(x, width, {.activation = model.activation});
  for (int cycle = 0; cycle < model.cycles.value_or(1); ++cycle) x = v_cycle(blocks, model, x, 0);
  return blocks.unfold(
      blocks.pointwise(x, outputs * static_cast<int>(voxel_count(model.stem)), damped(model, 0.2)));
}

}  // namespace

Graph graph_of(const ModelConfig& model, int inputs, int outputs) {
  Graph graph;
  Blocks blocks(model, graph);
  const auto architecture = model.architecture == Architecture::gcn ? gcn : multigrid;
  graph.outputs = {architecture(blocks, model, graph.add_input(inputs), outputs)};
  return graph;
}

std::string describe(const ModelConfig& model, const Graph& graph) {
  std::string text =
      fmt::format("{} {}", name_of(model.architecture), graph[graph.inputs.front()].shape.channels);
  for (const int width : model.channels) text += fmt::format("-{}", width);
  text += fmt::format("-{}, weights {}, self {}, norm {}", graph[graph.outputs.front()].shape.channels,
                      name_of(model.weights), name_of(model.self), name_of(model.norm));
  if (graph.layers.size() > 1) text += ", " + name_of(model.activation);
  if (model.architecture == Architecture::multigrid) text += fmt::format(", depth {}", model.depth);
  if (model.cycles > 1) text += fmt::format(", {} cycles", *model.cycles);
  if (model.stage == StageKind::plain) text += ", plain";
  if (model.has_stem()) text += ", stem " + describe(model.stem);
  for (size_t i = 0; i < model.coarsening.size(); ++i) {
    text += (i == 0 ? ", coarsening " : "/") + describe(model.coarsening[i]);
  }
  if (!model.taps.empty()) text += fmt::format(", taps {}", fmt::join(model.taps, "/"));
  if (model.residual) text += ", residual";
  if (model.dropout > 0) text += fmt::format(", dropout {}", model.dropout);
  if (std::ranges::max(model.dilation) > 1) {
    text += fmt::format(", dilation {}", fmt::join(model.dilation, "/"));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (model.periodic()[axis]) text += fmt::format(", periodic in {}", "zyx"[axis]);
  }
  int64_t learned = 0;
  for (const Layer& layer : graph.layers)
    learned += layer.weight_count() + (layer.has_bias ? layer.outputs : 0);
  return text + fmt::format(", {} parameters", learned);
}

}  // namespace ag
