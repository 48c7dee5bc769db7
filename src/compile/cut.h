// Cuts a network at a coarse level, so that tiles need only the halo of the levels above the cut.
#pragma once

#include "compile/network.h"

namespace ag {

// Three networks that together compute what the whole one does, with its parameters. The two tensors that
// pass between them lie on the level of the cut, whose voxels are called cells here.
struct CutNetwork {
  const Extent& cell() const { return down.cell(); }
  Extent cells_in(const Extent& volume) const;

  int level;
  Network down;    // from the input to the first tensor
  Network coarse;  // from that to the second. Its finest level is that of the cut
  Network up;  // from the input and the second tensor to the output. It repeats the way down for the skips
};

// Absent unless just one tensor goes down to this level, and just one comes back.
std::optional<CutNetwork> cut_at(const Network& network, int level);

}  // namespace ag
