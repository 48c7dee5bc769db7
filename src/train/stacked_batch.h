// A batch of small samples as one grid, stacked along z. Each kernel then runs, and packs its weights, once
// for them all.
#pragma once

#include "data/augment.h"

namespace ag {

class StackedBatch {
 public:
  // How many samples each of so many ranks can stack: all of its own, or 1. The loss is one mean over the
  // stack, so each must be a whole volume, with the same grid and as many counted voxels as the others.
  static int size_for(const Config& config, std::span<const Volume> volumes, int ranks);

  // `source` holds the patch's source box. The first sample of a batch has the index 0.
  void put(int index, int count, const Block& source, const Patch& patch);

  const Block& block() const { return block_; }
  const Patch& patch() const { return patch_; }  // of the whole stack

 private:
  Block block_;
  Patch patch_;
};

}  // namespace ag
