// A model's graph as plain values, for programs that build the model again in their own terms.
#pragma once

#include "graph/graph.h"

namespace ag {

// docs/model.md defines each operation.
struct DescribedNode : NodeFacts {
  std::vector<NodeId> inputs;  // earlier nodes
  int channels = 0;
  int level = 0;
  std::optional<int> layer;  // of a convolution: its place in Graph::layers, as in the model file
};

// For a graph that an architecture has built, before any pass.
std::vector<DescribedNode> describe_nodes(const Graph& graph);

}  // namespace ag
