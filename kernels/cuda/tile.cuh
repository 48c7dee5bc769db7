// What a block of the layer kernel works on: a tile of voxels, and its arrays in shared memory.
#pragma once

#include "kernels/cuda/access.cuh"
#include "kernels/math/needed.h"
#include "kernels/math/taps.h"

namespace ag::cuda {

inline constexpr int kTileVoxels = 128;
inline constexpr int kLayerThreads = kTileVoxels;
inline constexpr int kLayerWarps = kLayerThreads / kWarp;

// The gathered panel, with a column for each channel of each matrix, passes through shared memory in slabs.
inline constexpr int kSlab = 32;

// The side of the squares that a warp multiplies. Padding makes every dimension a multiple of it.
inline constexpr int kSquare = 16;

// With few warps on a multiprocessor, each wait for memory shows. So loads are issued several rows at a time.
inline constexpr int kRowsAtOnce = 4;

struct Tile {
  int first;  // voxel
  int voxels;
};

// Cuts each z plane into tiles and marches down z, so that a block finds the planes above and below in cache.
// Where planes are small, tiles simply follow one another.
class March {
 public:
  AG_DEVICE March(const Grid& grid, int dilation) : voxels_(static_cast<int>(grid.padded_voxels())) {
    const int z_step =
        grid.extent[1] * grid.extent[2] * (dilation < grid.extent[0] ? dilation : grid.extent[0]);
    period_ = z_step >= 16 * kTileVoxels ? z_step : kTileVoxels;
    planes_ = (voxels_ - 1) / period_ + 1;
    tiles_ = planes_ * ((period_ - 1) / kTileVoxels + 1);
  }

  // Blocks past this many have nothing to do.
  AG_DEVICE int busy_blocks(int launched) const { return launched < tiles_ ? launched : tiles_; }
  AG_DEVICE int first_tile(int block, int busy) const {
    return static_cast<int>(int64_t{tiles_} * block / busy);
  }

  // Some tiles of the last plane may be empty.
  AG_DEVICE Tile tile(int index) const {
    const int within = index / planes_ * kTileVoxels;
    const int64_t first = int64_t{index % planes_} * period_ + within;
    const int room = period_ - within < kTileVoxels ? period_ - within : kTileVoxels;
    if (first >= voxels_) return {0, 0};
    return {static_cast<int>(first), voxels_ - first < room ? static_cast<int>(voxels_ - first) : room};
  }

 private:
  int voxels_;
  int period_;
  int planes_;
  int tiles_;
};

// What a block works out once. In shared memory it takes no registers.
struct Course {
  March march;
  math::Needed needed;
  math::TapOffsets offsets;
  unsigned voxels;
};

// An absent tap has a zero coefficient and lands on a voxel that can be read, so loads need no branch.
struct alignas(8) TileTap {
  float coefficient;
  int voxel;
};

// T is the operands' type, and kWidth the result channels of a block. Rows are padded by 16 bytes against
// bank conflicts, and arrays start on the 32 bytes that tensor cores ask for.
template <class T, int kWidth>
struct TileMemory {
  static constexpr int kPad = 16 / sizeof(T);

  Course course;
  TileTap taps[kTaps][kTileVoxels];
  alignas(32) T weights[kSlab][kWidth + kPad];
  union alignas(32) {
    T panel[kTileVoxels][kSlab + kPad];
    float result[kTileVoxels][kWidth + kPad];
  };
  alignas(32) T other[kTileVoxels][kWidth + kPad];  // last, since only the backward pass has room for it
};

}  // namespace ag::cuda
