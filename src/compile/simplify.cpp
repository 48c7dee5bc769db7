#include "compile/simplify.h"

#include "graph/nodes/convert.h"
#include "graph/nodes/convolve.h"

namespace ag {
namespace {

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const NodeId input : graph.inputs) live[input] = true;
  for (const NodeId output : graph.outputs) live[output] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId input : graph[id].inputs) live[input] = true;
  }
  return live;
}

// A convolution writes fp32 and takes a gradient in fp32, whatever the precision of its input.
void isolate_outputs(Graph& graph) {
  const std::vector<int> readers = graph.reader_counts();
  for (NodeId& output : graph.outputs) {
    const NodeId origin = graph.origin_of(output);
    if (readers[output] > 1 || readers[origin] > 1 || !graph[origin].as<nodes::Convolve>())
      output = graph.add(nodes::Convert(), {output});
  }
}

}  // namespace

Graph simplify(const Graph& graph, bool keeps_dropout) {
  const std::vector<bool> live = live_nodes(graph);
  Graph simple = graph.rewritten([&](Graph& copy, NodeId id, std::vector<NodeId> inputs) {
    const bool dropped = !live[id] || (graph[id].kind->role() == Role::dropout && !keeps_dropout);
    return dropped ? inputs.at(0) : copy.add_node(graph[id].kind, std::move(inputs));
  });
  isolate_outputs(simple);
  return simple;
}

}  // namespace ag
