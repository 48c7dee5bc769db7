// What a warp of the layer kernel works on: a tile of voxels, and its arrays in shared memory.
//
// The panel is the matrix that a tile's gather gives, with a row for each voxel and a column for each channel
// of each weight matrix. A thread gathers 16 bytes of a row at a time, which is a piece. Four pieces side by
// side are a slab, which is what the warp multiplies at once.
#pragma once

#include "kernels/api/operations.h"
#include "kernels/cuda/access.cuh"

namespace ag::cuda {

inline constexpr int kTileVoxels = kWarp;
inline constexpr int kSlabPieces = 4;

// A thread has the same piece of every eighth row.
inline constexpr int kRowStep = kWarp / kSlabPieces;
inline constexpr int kThreadRows = kTileVoxels / kRowStep;

using Piece = Words<4>;

template <class T>
inline constexpr int kPieceColumns = sizeof(Piece) / sizeof(T);
template <class T>
inline constexpr int kSlabColumns = kSlabPieces* kPieceColumns<T>;

struct Tile {
  int first;   // voxel
  int voxels;  // kTileVoxels, or half as many in a grid's last tile
};
static_assert(kChunk % (kTileVoxels / 2) == 0);

// The tap that the panel's padding gathers from. Its coefficient is always zero.
inline constexpr int kPaddingTap = kTaps;

// Each tap's coefficient and the voxel that it lands on, with a thread's rows side by side. An absent tap has
// a zero coefficient and lands on a voxel that can be read, so loads need no branch.
struct TileTaps {
  Floats<kThreadRows> coefficients[kTaps + 1][kRowStep];
  Words<kThreadRows> voxels[kTaps + 1][kRowStep];
};

// T is the operands' type, and kWidth the result channels of a block. Rows are padded against bank conflicts.
template <class T, int kWidth>
struct alignas(16) TileMemory {
  static constexpr int kPad = 8;

  union {
    struct {
      TileTaps taps;
      T slab[kTileVoxels][kSlabColumns<T> + kPad];
    } gathering;
    float result[kTileVoxels][kWidth + kPad];
  };
  T other[kTileVoxels][kWidth + kPad];  // last, since only the weight gradient has room for it
};

// Comes between the warp's last read of its shared memory and a write over what it read.
AG_DEVICE void finish_reading() { __syncwarp(); }

// Shares a tile's rows of kWidth channels out among a warp, in quads of four consecutive channels. A thread
// has the same quad of every kStep-th row.
template <int kWidth>
struct Quads {
  static constexpr int kAcross = kWidth / 4;
  static constexpr int kStep = kWarp / kAcross;
  static constexpr int kRows = kTileVoxels / kStep;

  AG_DEVICE static int channel() { return lane_index() % kAcross * 4; }
  AG_DEVICE static int row(int index) { return lane_index() / kAcross + index * kStep; }
  AG_DEVICE static bool has_row(Tile tile, int index) {
    return index < kRows / 2 || tile.voxels == kTileVoxels;
  }
};

}  // namespace ag::cuda
