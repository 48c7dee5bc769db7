// The graphs that a config can ask for.
#pragma once

#include "graph/graph.h"

namespace ag {

// A multigrid model's coarsening must have been resolved.
Graph graph_of(const ModelConfig& model, int inputs, int outputs);

// "gcn 4-16-16-4, weights axis, ...", for the graph that was made from this config.
std::string describe(const ModelConfig& model, const Graph& graph);

}  // namespace ag
