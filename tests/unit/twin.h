#pragma once

#include <numbers>

#include "graph/nodes/activate.h"
#include "graph/nodes/add.h"
#include "graph/nodes/convolve.h"
#include "graph/nodes/drop.h"
#include "graph/nodes/prolong.h"
#include "graph/nodes/restrict.h"
#include "kernels/math/scalar.h"
#include "selftest/reference_tape.h"

namespace ag::test {

// Builds a graph, and beside it the same model for the float64 reference's tape.
class Twin {
 public:
  // The reference's work on one sample.
  struct Run {
    reference::Tape tape;
    reference::Variable* parameters = nullptr;
    std::vector<reference::Variable*> values;  // of each node; the inputs' are given
    std::vector<reference::Domain> domains;    // of each level
    uint64_t random_key = 0;
    int sample = 0;  // within its batch
  };

  // The config gives the stencil, and the factors between levels.
  explicit Twin(ModelConfig config) : model(std::move(config)) {}

  NodeId input(int channels) { return with_rule(graph.add_input(channels), nullptr); }

  Layer stencil(int inputs, int outputs) { return with_deviation(Layer::stencil(model, inputs, outputs)); }
  Layer pointwise(int inputs, int outputs) {
    return with_deviation(Layer::pointwise(model, inputs, outputs));
  }

  NodeId convolve(NodeId x, const Layer& layer, int dilation = 1, Order order = Order::gather) {
    const int level = graph[x].shape.level;
    return with_rule(graph.add(nodes::Convolve(layer, dilation, order), {x}), [=, model = model](Run& run) {
      const reference::Domain& domain = run.domains[level];
      std::vector<reference::Edge> edges;
      if (!layer.is_pointwise()) edges = reference::edges_of(model, domain, dilation);
      for (size_t v = 0; layer.is_pointwise() && v < domain.exists.size(); ++v) {
        if (domain.exists[v]) edges.push_back({v, v, 0, 1});
      }
      return &run.tape.convolve(*run.values[x], edges, domain.exists.size(), *run.parameters,
                                layer.weight_offset, layer.bias_offset(), layer.outputs);
    });
  }

  NodeId activate(NodeId x, Activation function) {
    return with_rule(graph.add(nodes::Activate(function), {x}), [=](Run& run) {
      return &run.tape.map(*run.values[x],
                           [&](double s, size_t /*index*/) { return value_and_slope(function, s); });
    });
  }

  NodeId add(NodeId a, NodeId b) {
    return with_rule(graph.add(nodes::Add(), {a, b}),
                     [=](Run& run) { return &run.tape.add(*run.values[a], *run.values[b]); });
  }

  // Which elements are dropped is data to the reference. A key of 0 stands for inference.
  NodeId drop(NodeId x) {
    const nodes::Drop kind(0.25F, graph.size());
    return with_rule(graph.add(kind, {x}), [=](Run& run) {
      reference::Variable& in = *run.values[x];
      const Dropout dropout{&run.random_key, kind.stream, run.random_key == 0 ? 0 : kind.rate};
      return &run.tape.map(in, [&](double value, size_t i) {
        const auto voxel = static_cast<int64_t>((run.sample * in.value.size() + i) / in.channels);
        const int64_t index = voxel * pitch_of(static_cast<int>(in.channels)) + i % in.channels;
        const double factor = scalar::dropout_factor(dropout, index);
        return std::pair(value * factor, factor);
      });
    });
  }

  NodeId restriction(NodeId x) {
    const int level = graph[x].shape.level;
    const Extent factor = model.coarsening.at(level);
    return with_rule(graph.add(nodes::Restrict(factor), {x}), [=](Run& run) {
      const auto [coarse, edges] = reference::coarsened(run.domains[level], factor);
      return &run.tape.carry(*run.values[x], edges, coarse.exists.size());
    });
  }

  NodeId prolongation(NodeId x) {
    const int level = graph[x].shape.level - 1;
    const Extent factor = model.coarsening.at(level);
    return with_rule(graph.add(nodes::Prolong(factor), {x}), [=](Run& run) {
      std::vector<reference::Edge> edges = reference::coarsened(run.domains[level], factor).second;
      for (reference::Edge& edge : edges) edge = {edge.to, edge.from, 0, 1};
      return &run.tape.carry(*run.values[x], edges, run.domains[level].exists.size());
    });
  }

  void evaluate(Run& run) const {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (rules_[id]) run.values[id] = rules_[id](run);
    }
  }

  ModelConfig model;
  Graph graph;

 private:
  using Rule = std::function<reference::Variable*(Run&)>;

  NodeId with_rule(NodeId id, Rule rule) {
    rules_.push_back(std::move(rule));
    return id;
  }

  Layer with_deviation(Layer layer) {
    layer.initial_deviation = 1 / std::sqrt(layer.smooth_gain());
    return graph.add_layer(layer);
  }

  static std::pair<double, double> value_and_slope(Activation function, double s) {
    if (function == Activation::tanh) return {std::tanh(s), 1 / std::pow(std::cosh(s), 2)};
    if (function == Activation::gelu) {
      const double below = std::erfc(-s / std::numbers::sqrt2) / 2;
      return {s * below, below + s * std::exp(-s * s / 2) / std::sqrt(2 * std::numbers::pi)};
    }
    const double slope = s > 0 ? 1 : function == Activation::relu ? 0 : 0.01;
    return {s * slope, slope};
  }

  std::vector<Rule> rules_;
};

}  // namespace ag::test
