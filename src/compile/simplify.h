// The first pass.
#pragma once

#include "graph/graph.h"

namespace ag {

// Leaves out dropout unless it is kept, and the nodes that no output depends on. Afterwards each output is a
// tensor in fp32 that no node reads, so that a loss may overwrite it with its gradient.
Graph simplify(const Graph& graph, bool keeps_dropout);

}  // namespace ag
