#include "graph/graph.h"

#include <algorithm>
#include <stdexcept>

#include "graph/nodes/input.h"

namespace ag {

std::vector<NodeId> NodeKind::backward(Graph& /*graph*/, NodeId /*self*/, NodeId /*gradient*/) const {
  throw std::logic_error(name() + " has no backward rule");
}

Layer Graph::add_layer(Layer layer) {
  layer.weight_offset = parameter_count();
  return layers.emplace_back(layer);
}

NodeId Graph::add_input(int channels) {
  return inputs.emplace_back(add(nodes::Input("input", {channels}), {}));
}

NodeId Graph::add_node(std::shared_ptr<const NodeKind> kind, std::vector<NodeId> node_inputs) {
  std::vector<NodeShape> shapes;
  shapes.reserve(node_inputs.size());
  for (const NodeId input : node_inputs) shapes.push_back(nodes.at(input).shape);
  const NodeShape shape = kind->shape(shapes);
  if (shape.level < 0 || shape.level >= kMostLevels) {
    throw std::invalid_argument(kind->name() + " leaves the levels that a graph may have");
  }
  if (shape.level == std::ssize(cells)) cells.push_back(shape.cell);
  if (shape.cell != cells.at(shape.level)) {
    throw std::invalid_argument(kind->name() + " has other factors than earlier nodes between these levels");
  }
  nodes.push_back({std::move(kind), std::move(node_inputs), shape});
  return size() - 1;
}

bool Graph::is_outer(NodeId id) const {
  return std::ranges::any_of(outputs,
                             [&](NodeId output) { return id == output || id == origin_of(output); }) ||
         std::ranges::count(output_gradients, origin_of(id)) > 0;
}

std::vector<int> Graph::reader_counts() const {
  std::vector<int> counts(nodes.size());
  const auto read = [&](const std::vector<NodeId>& ids) {
    for (const NodeId id : ids) ++counts[id];
  };
  for (const Node& node : nodes) read(node.inputs);
  read(outputs);
  read(input_gradients);
  return counts;
}

}  // namespace ag
