// The pass that groups nodes into kernels, and decides which tensors ever reach memory.
#pragma once

#include <map>

#include "graph/graph.h"

namespace ag {

struct FusedKernel {
  std::optional<NodeId> main;    // without one, the kernel copies the first input of its epilogue
  std::vector<NodeId> epilogue;  // element-wise nodes, each of which reads the one before

  NodeId last() const { return epilogue.empty() ? main.value() : epilogue.back(); }
};

// How the backward pass learns an activation's slope.
struct SlopeSource {
  enum class Kind { kept_tensor, saved_signs, saved_slope };

  Kind kind = Kind::saved_slope;
  NodeId tensor = 0;  // the one that is kept
};

struct Fusion {
  std::vector<FusedKernel> kernels;      // in the order in which they run
  std::vector<bool> stored;              // for each node, whether anything outside its kernel reads it
  std::map<NodeId, SlopeSource> slopes;  // for each activation that has a gradient
};

Fusion fuse(const Graph& graph);

}  // namespace ag
