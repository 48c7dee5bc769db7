#include "compile/differentiate.h"

#include <algorithm>
#include <stdexcept>

#include "graph/nodes/add.h"
#include "graph/nodes/input.h"

namespace ag {
namespace {

// Those that depend on weights, or on an input whose gradient is asked for.
std::vector<bool> nodes_with_gradients(const Graph& graph, bool with_input_gradients) {
  std::vector<bool> has(graph.nodes.size());
  for (const NodeId input : graph.inputs) has[input] = with_input_gradients;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.kind->weights() || std::ranges::any_of(node.inputs, [&](NodeId input) { return has[input]; })) {
      has[id] = true;
    }
  }
  return has;
}

}  // namespace

void differentiate(Graph& graph, bool with_input_gradients) {
  const NodeId forward_nodes = graph.size();
  const std::vector<bool> wanted = nodes_with_gradients(graph, with_input_gradients);
  std::vector<std::optional<NodeId>> gradients(forward_nodes);
  for (const NodeId output : graph.outputs) {
    const NodeId given = graph.add(nodes::Input("output gradient", graph[output].shape), {});
    graph.nodes[given].derived_from = output;
    graph.output_gradients.push_back(given);
    gradients[output] = given;
  }

  for (NodeId id = forward_nodes; id-- > 0;) {
    if (!wanted[id] || !gradients[id]) continue;
    const Node node = graph[id];  // a copy, since the graph grows
    const NodeId first_new = graph.size();
    const std::vector<NodeId> parts = node.kind->backward(graph, id, *gradients[id]);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!wanted[node.inputs[i]]) continue;
      std::optional<NodeId>& sum = gradients[node.inputs[i]];
      sum = sum ? graph.add(nodes::Add(), {parts.at(i), *sum}) : parts.at(i);
    }
    for (NodeId made = first_new; made < graph.size(); ++made) graph.nodes[made].derived_from = id;
  }

  if (!with_input_gradients) return;
  for (const NodeId input : graph.inputs) {
    if (!gradients[input])
      throw std::invalid_argument("no output depends on an input whose gradient is asked for");
    graph.input_gradients.push_back(*gradients[input]);
  }
}

}  // namespace ag
