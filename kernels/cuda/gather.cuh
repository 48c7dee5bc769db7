// Fills a slab of the panel: panel[v][matrix, c] = sum over the matrix's taps of coefficient * source[u][c].
#pragma once

#include "kernels/cuda/tile.cuh"
#include "kernels/math/taps.h"

namespace ag::cuda {

using TileTaps = TileTap[kTaps][kTileVoxels];

// A thread for each voxel. Every coefficient is read, present or not, so that the loads overlap.
AG_DEVICE void find_taps(const Stencil& stencil, const Grid& grid, Tile tile, TileTaps& taps) {
  const bool inside = thread_index() < tile.voxels;
  const int voxel = tile.first + (inside ? thread_index() : 0);
  const unsigned link = inside ? stencil.links[voxel] : 0;
  const math::TapOffsets offsets = math::tap_offsets(grid, stencil.dilation);
  TileTap found[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    const int64_t landing = link & math::present_bit(tap) ? voxel + offsets.of(link, tap) : voxel;
    found[tap] = {math::tap_coefficient(stencil, tap, voxel, landing), static_cast<int>(landing)};
  }
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    taps[tap][thread_index()] = {link & math::present_bit(tap) ? found[tap].coefficient : 0.0F,
                                 found[tap].voxel};
  }
}

// As bits. A matrix past the last has none, and so gathers the zeros that pad the panel.
AG_DEVICE unsigned taps_of(const Stencil& stencil, int matrix) {
  unsigned taps = 0;
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) taps |= stencil.matrix[tap] == matrix ? math::present_bit(tap) : 0U;
  return taps;
}

// The thread gathers kCount channels from `column` on, for kRows voxels that lie kTileVoxels / kRows apart.
// All of a tap's loads are issued before the first is used.
template <int kCount, int kRows, class Source, class Panel>
AG_DEVICE void gather_rows(const Stencil& stencil, const Source* source, int pitch, const TileTaps& taps,
                           int first_row, int column, Panel& panel) {
  constexpr int kStep = kTileVoxels / kRows;
  Floats<kCount> sums[kRows] = {};
  source += column % pitch;
  for (unsigned left = taps_of(stencil, column / pitch); left != 0; left &= left - 1) {
    const TileTap* rows = taps[__ffs(static_cast<int>(left)) - 1] + first_row;
    Floats<kCount> values[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      values[i] = load_floats<kCount>(source + int64_t{rows[i * kStep].voxel} * pitch);
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) add_scaled(sums[i], rows[i * kStep].coefficient, values[i]);
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) store_floats(&panel[first_row + i * kStep][column % kSlab], sums[i]);
}

// The slab has `depth` columns from `first_column` on. A wide source is read 16 bytes a thread, with
// neighbouring threads along the channels. A narrow one is read a voxel a thread.
template <class Source, class Panel>
AG_DEVICE void gather_slab(const Stencil& stencil, const Source* source, int pitch, const TileTaps& taps,
                           int first_column, int depth, Panel& panel) {
  constexpr int kCount = 16 / sizeof(Source);
  constexpr int kAcross = kSlab / kCount;
  if (pitch > 4) {
    const int column = thread_index() % kAcross * kCount;
    if (column < depth) {
      gather_rows<kCount, kAcross>(stencil, source, pitch, taps, thread_index() / kAcross,
                                   first_column + column, panel);
    }
  } else if (pitch == 4) {
    for (int column = 0; column < depth; column += 4) {
      gather_rows<4, 1>(stencil, source, pitch, taps, thread_index(), column, panel);
    }
  } else {
    for (int column = 0; column < depth; ++column) {
      gather_rows<1, 1>(stencil, source, pitch, taps, thread_index(), column, panel);
    }
  }
}

}  // namespace ag::cuda
