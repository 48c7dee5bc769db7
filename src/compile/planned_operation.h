#pragma once

#include "compile/grids.h"
#include "graph/node.h"
#include "kernels/api/operations.h"

namespace ag {

// An operation, and what profiles and `explain` say about it.
struct PlannedOperation {
  Operation operation;
  std::optional<GridId> grid;  // that it walks; absent if it works on parameters
  std::vector<NodeId> nodes;   // that were fused into it
};

}  // namespace ag
