#include "compile/network.h"

#include "base/error.h"
#include "base/limits.h"
#include "compile/differentiate.h"
#include "compile/simplify.h"
#include "graph/architectures.h"
#include "graph/nodes/convolve.h"

namespace ag {

Network::Network(const ModelConfig& model, int inputs, int outputs)
    : Network(model, graph_of(model, inputs, outputs)) {}

Network::Network(ModelConfig model, Graph graph)
    : config_(std::move(model)), graph_(std::move(graph)), grid_table_(graph_.cells) {
  if (parameter_count() > kMostParameters) {
    refuse("model.channels makes {} parameters, and the limit is {}", parameter_count(), kMostParameters);
  }
  if (config_.has_stem() && std::max(inputs(), outputs()) * voxel_count(config_.stem) > kMostChannels) {
    refuse("model.stem folds {} channels into more than the limit of {}", std::max(inputs(), outputs()),
           kMostChannels);
  }
  const Graph forward = simplify(graph_, false);
  reach_ = reach_of(forward);
  // A multigrid model's grids shrink at each change of level anyway.
  trimmed_ = trim(forward, grid_table_, config_.architecture == Architecture::gcn);
}

PlacedGraph Network::graph_for(Purpose purpose) const {
  if (purpose == Purpose::trimmed_inference) return trimmed_;
  const bool trains = purpose != Purpose::inference;
  Graph graph = simplify(graph_, trains);
  if (trains) differentiate(graph, purpose == Purpose::training_with_input_gradients);
  return untrimmed(std::move(graph), grid_table_);
}

std::vector<Order> Network::orders() const {
  std::vector<Order> orders;
  for (const Node& node : graph_.nodes) {
    const auto* convolution = node.as<nodes::Convolve>();
    if (convolution && convolution->layer.narrows()) orders.push_back(convolution->order);
  }
  return orders;
}

Capacity Network::capacity(std::span<const Extent> extents, int batch) const {
  Capacity most;
  for (Extent extent : extents) {
    extent[0] *= batch;
    raise_to(most, capacity_of(grids({.extent = extent, .batch = batch}, {.extent = extent})));
  }
  return most;
}

std::string Network::describe() const { return ag::describe(config_, graph_); }

}  // namespace ag
