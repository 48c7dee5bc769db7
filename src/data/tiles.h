// Cuts a volume into tiles whose results join without seams.
#pragma once

#include <span>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

struct Tile {
  Box window;  // what the model runs on; it passes the volume's edge only where that wraps
  Box kept;    // within the window: the voxels that its cut edges cannot have affected
};

struct Tiling {
  Extent size;  // of the kept part
  Extent halo;
  Extent cell;  // windows are cut at its multiples
  std::array<bool, 3> periodic;

  std::vector<Tile> tiles(const Extent& volume) const;

  // No window of that volume is longer on any axis.
  Extent largest_window(const Extent& volume) const;
};

// The least extent that holds each of the volumes.
Extent enclosing(std::span<const Extent> volumes);

// A patch cut to the volume's size.
Extent clipped(const Extent& patch, const Extent& volume);

// A patch, made by halving, that takes no more than `most_voxels` from any of the volumes.
Extent patch_within(std::span<const Extent> volumes, int64_t most_voxels);

// Halves the longest axis. Returns false if there is nothing left to halve.
bool halve_longest(Extent& extent);

}  // namespace ag
