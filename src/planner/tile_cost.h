// Estimates of what a tile size costs, by which one is chosen. Only their proportions matter.
#pragma once

#include "data/tiles.h"
#include "inputs/inputs.h"

namespace ag {

// In nanoseconds of one core: the first touch of a byte of memory, which is slow in a virtual machine.
inline constexpr double kPerFreshByte = 1.5;

// A slab's windows do not wrap around where it was cut.
Tiling tiling_of(const Network& network);
Tiling tiling_of(const Network& network, const Volume& volume);

// The voxels of each grid, at most, when the volume is cut so, with tiles that overlap and may be mirrored.
// The partition is one of the file's grid. `seen` is the volume's extent on the model's, if that differs.
Capacity tile_capacity(const Network& network, const Tiling& tiling, const Partition& partition,
                       int overlap = 0, const AxisFlags& flips = {}, const std::optional<Extent>& seen = {});

// Each worker thread reads a tile, computes it on an executor, and writes it. An executor is a back end with
// its compiled programs, and serves one worker at a time.
struct Workers {
  int count;
  int executors;
  int threads;  // of each executor, and of each worker's loops
};

struct TileChoice {
  Extent size{};
  double nanoseconds = INFINITY;  // for one volume
  size_t cache_bytes = 0;         // that it relies on
};

class TileChooser {
 public:
  struct Terms {
    Workers workers;
    int cores;  // of one rank
    int ranks;
    double speed;       // of the device, in cores
    int views;          // models times mirrorings
    double volumes;     // in the whole batch
    double host_bytes;  // for each voxel of a window, over all workers
    double host_memory;
    int64_t most_voxels;  // of a window
    bool trimmed = true;
    double kept_bytes = 0;  // buffers up to this size stay for later calls, so their first touch is no cost
  };

  TileChooser(const Network& network, const Terms& terms);

  // Adds the cost of a further network, which reads the same tiles with no more of a halo.
  void add_pass(const Network& network, bool trimmed);

  // The quickest that fits, or else the smallest that is not absurdly slow.
  TileChoice best(const FileShape& shape) const;
  TileChoice assess(const FileShape& shape, const Extent& size) const;
  Extent window_of(const Extent& size, const Extent& volume) const;

 private:
  struct Stage {
    Extent margin;  // in the finest voxels
    double nanoseconds = 0;
  };

  std::vector<int> sizes_along(int axis, int length) const;
  double computing(const Extent& volume, const Extent& counts) const;

  Tiling tiling_;
  Extent halo_;  // in whole cells
  Terms terms_;
  std::vector<Stage> stages_;
  double tile_nanoseconds_ = 0;
  int passes_ = 0;
};

}  // namespace ag
