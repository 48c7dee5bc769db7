#include "graph/description.h"

#include <algorithm>

namespace ag {

std::vector<DescribedNode> describe_nodes(const Graph& graph) {
  std::vector<DescribedNode> described;
  described.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    described.push_back({node.kind->facts(), node.inputs, node.shape.channels, node.shape.level});
    if (const Layer* layer = node.kind->weights()) {
      const auto found = std::ranges::find(graph.layers, layer->weight_offset, &Layer::weight_offset);
      described.back().layer = static_cast<int>(found - graph.layers.begin());
    }
  }
  return described;
}

}  // namespace ag
