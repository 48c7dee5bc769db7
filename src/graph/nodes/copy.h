#pragma once

#include "graph/nodes/transfer.h"

namespace ag::nodes {

// Copies its input, or the part of that which its own grid covers. Trimming makes these. A copy also carries
// the epilogue of element-wise nodes that fit into no other kernel.
class Copy final : public NodeKind {
 public:
  std::string name() const override { return "copy"; }
  Role role() const override { return Role::kernel; }
  void forward(Lowering& lowering) const override { emit_to_fine(lowering, {1, 1, 1}); }
};

}  // namespace ag::nodes
