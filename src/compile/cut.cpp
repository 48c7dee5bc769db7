#include "compile/cut.h"

#include <set>

#include "compile/fuse.h"
#include "compile/simplify.h"
#include "graph/nodes/convert.h"
#include "graph/nodes/input.h"

namespace ag {
namespace {

// The nodes that lead from the `given` tensors to `output`. Levels count from that of the first given one.
Graph subgraph(const Graph& graph, const std::vector<NodeId>& given, NodeId output) {
  const auto is_given = [&](NodeId id) { return std::ranges::count(given, id) > 0; };
  std::set<NodeId> used(given.begin(), given.end());
  used.insert(output);
  int coarsest = 0;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!used.contains(id)) continue;
    coarsest = std::max(coarsest, graph[id].shape.level);
    if (!is_given(id)) used.insert(graph[id].inputs.begin(), graph[id].inputs.end());
  }

  const NodeShape finest = graph[given.front()].shape;
  Graph part{.layers = graph.layers};
  for (int level = finest.level; level <= coarsest; ++level) {
    const Extent& cell = graph.cells[level];
    part.cells.push_back({cell[0] / finest.cell[0], cell[1] / finest.cell[1], cell[2] / finest.cell[2]});
  }
  std::vector<NodeId> place(graph.nodes.size());
  for (const NodeId id : used) {
    const Node& node = graph[id];
    if (is_given(id)) {
      const int level = node.shape.level - finest.level;
      place[id] = part.add(nodes::Input("input", {node.shape.channels, level, part.cells[level]}), {});
      part.inputs.push_back(place[id]);
      continue;
    }
    std::vector<NodeId> inputs = node.inputs;
    for (NodeId& input : inputs) input = place[input];
    place[id] = part.add_node(node.kind, std::move(inputs));
  }
  part.outputs = {place[output]};
  return part;
}

// Whether each voxel of its result depends only on the same voxel of one tensor.
bool works_voxel_by_voxel(const Graph& graph, const Node& node) {
  return node.inputs.size() == 1 && graph[node.inputs[0]].shape.level == node.shape.level &&
         node.kind->reach({}).grid == Extent{};
}

// Such nodes need no halo, so they may run on either side of the cut. This moves its two ends past them to
// the narrowest tensors. It takes only those that the whole network stores too, since the values within a
// kernel are not rounded.
void narrow_ends(const Graph& graph, NodeId& first, NodeId& second) {
  const std::vector<int> readers = graph.reader_counts();
  const std::vector<bool> stored = fuse(graph).stored;
  const auto take_if_better = [&](NodeId& end, NodeId other) {
    const auto width = [&](NodeId id) { return std::pair(!stored[id], pitch_of(graph[id].shape.channels)); };
    if (width(other) < width(end)) end = other;
  };
  for (NodeId id = first, next = first + 1; next <= second && readers[id] == 1; ++next) {
    if (std::ranges::count(graph[next].inputs, id) == 0) continue;
    if (!works_voxel_by_voxel(graph, graph[next])) break;
    id = next;
    take_if_better(first, id);
  }
  for (NodeId id = second; id != first && works_voxel_by_voxel(graph, graph[id]);) {
    id = graph[id].inputs[0];
    take_if_better(second, id);
  }
}

}  // namespace

Extent CutNetwork::cells_in(const Extent& volume) const {
  return {ceil_div(volume[0], cell()[0]), ceil_div(volume[1], cell()[1]), ceil_div(volume[2], cell()[2])};
}

std::optional<CutNetwork> cut_at(const Network& network, int level) {
  Graph graph = network.graph();
  graph.outputs.resize(1);
  graph = simplify(graph, false);
  // The last part will add its own conversion.
  NodeId output = graph.outputs.front();
  if (graph[output].as<nodes::Convert>()) output = graph[output].inputs[0];

  std::set<NodeId> entries;
  std::set<NodeId> exits;
  const auto is_coarse = [&](NodeId id) { return graph[id].shape.level >= level; };
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs) {
      if (is_coarse(id) && !is_coarse(input)) entries.insert(id);
      if (!is_coarse(id) && is_coarse(input)) exits.insert(input);
    }
  }
  if (graph.inputs.size() != 1 || entries.size() != 1 || exits.size() != 1) return {};
  NodeId first = *entries.begin();
  NodeId second = *exits.begin();
  if (graph[first].shape.level != level || graph[second].shape.level != level) return {};
  // The parts hand their tensors on in the hidden precision, and a cut at the stem would save nothing.
  if (graph.is_outer(second)) return {};
  narrow_ends(graph, first, second);

  const NodeId input = graph.inputs.front();
  return CutNetwork{level,
                    {network.config(), subgraph(graph, {input}, first)},
                    {network.config(), subgraph(graph, {first}, second)},
                    {network.config(), subgraph(graph, {input, second}, output)}};
}

}  // namespace ag
