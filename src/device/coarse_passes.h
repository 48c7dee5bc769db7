// The first two of a cut network's three passes over a volume. The first takes tiles down to the cut, and the
// second runs the coarse levels on what they leave.
#pragma once

#include "base/context.h"
#include "device/feeder.h"
#include "device/tile_programs.h"

namespace ag {

// The tile sizes of the two passes.
struct CoarseTiles {
  Extent down;    // in voxels, and made of whole cells
  Extent coarse;  // in cells
};

struct CoarseJob {
  using Task = std::function<void(CoarsePrograms&, Feeder&)>;

  Element element;
  Extent volume;
  AxisFlags periodic;
  AxisFlags mirrored;  // the network sees the volume so, and the result lies so
  CoarseTiles tiles;

  // Threads that each take one tile at a time, and the threads of each one's loops. They call these
  // functions at once.
  int workers;
  int threads;
  std::function<void(const Box&, Block&)> read;  // a box of the input, not mirrored
  std::function<void(const Task&)> compute;      // runs the task once a back end is free for it
  std::function<void(const Box&)> on_tile;       // optional: is told of each finished tile of the first pass
};

// The tensor that the last pass takes beside the input. The ranks share the tiles, so all must call this
// together. Each gets the whole result, or the same InputError.
CellArray run_coarse_passes(const CutNetwork& cut, const CoarseJob& job, const Ranks& ranks,
                            const Stop& stop);

// The host memory that this takes, if the results of so many runs are kept.
double coarse_bytes(const CutNetwork& cut, Element element, const Extent& volume, int results);

}  // namespace ag
