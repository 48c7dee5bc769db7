// Which warp of the layer kernel takes which tile, and when.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace ag::cuda {

// Blocks take turns to take a run of places in the order, one place for each of their busy warps. On a small
// grid a block leaves warps idle, so that the tiles spread over all multiprocessors.
struct Shares {
  AG_DEVICE Shares(const Grid& grid, int blocks, int warps)
      : tiles(ceil_div(static_cast<int>(grid.padded_voxels()), kTileVoxels)),
        busy_warps(std::min(warps, ceil_div(tiles, blocks))),
        busy_blocks(std::min(blocks, ceil_div(tiles, busy_warps))) {}

  int tiles;
  int busy_warps;
  int busy_blocks;
};

// Tiles are runs of consecutive voxels. The order interleaves those of neighbouring planes, and then of
// neighbouring rows, so that the tiles of a block form a compact box and share their loads in its L1 cache.
class TileOrder {
 public:
  AG_DEVICE TileOrder(const Grid& grid, int dilation, int zs, int ys)
      : voxels_(static_cast<int>(grid.padded_voxels())),
        tiles_(ceil_div(voxels_, kTileVoxels)),
        planes_(grid.extent[1] * grid.extent[2] * std::min(dilation, grid.extent[0]), zs),
        rows_(grid.extent[2] * std::min(dilation, grid.extent[1]), ys) {}

  // Past the last place, the tile is empty.
  AG_DEVICE Tile at(int place) const {
    if (place >= tiles_) return {0, 0};
    const Position plane = planes_.find(place, tiles_);
    const Position row = rows_.find(plane.within, plane.length);
    const int first = (plane.start + row.start + row.within) * kTileVoxels;
    return {first, std::min(voxels_ - first, int{kTileVoxels})};
  }

 private:
  // A stretch of tiles, and a place within it.
  struct Position {
    int start;
    int length;
    int within;
  };

  // Deals consecutive places out to a few neighbouring stretches, each of about `voxels`. What is left over
  // at the end is one stretch.
  class Interleaving {
   public:
    AG_DEVICE Interleaving(int voxels, int shift)
        : length_(std::max(1, (voxels + kTileVoxels / 2) / kTileVoxels)),
          reciprocal_(~0U / (length_ << shift)),
          shift_(shift) {}

    AG_DEVICE Position find(int place, int places) const {
      const int span = length_ << shift_;
      // The quotient by the reciprocal is at most one too small.
      int rest = place - static_cast<int>(uint64_t{reciprocal_} * static_cast<unsigned>(place) >> 32U) * span;
      if (rest >= span) rest -= span;
      const int start = place - rest;
      if (start + span > places) return {start, places - start, rest};
      return {start + (rest & ((1 << shift_) - 1)) * length_, length_, rest >> shift_};
    }

   private:
    int length_;
    unsigned reciprocal_;
    int shift_;
  };

  int voxels_;
  int tiles_;
  Interleaving planes_;
  Interleaving rows_;
};

}  // namespace ag::cuda
