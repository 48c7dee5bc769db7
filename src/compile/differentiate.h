// The pass that derives the backward graph.
#pragma once

#include "graph/graph.h"

namespace ag {

// Appends the nodes that carry the outputs' gradients back to every layer, and to the inputs if asked. A
// tensor that is read several times gets the sum of its readers' gradients.
void differentiate(Graph& graph, bool with_input_gradients);

}  // namespace ag
