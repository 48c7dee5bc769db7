// Fills a slab of the panel: panel[v][matrix, c] = sum over the matrix's taps of coefficient * source[u][c].
#pragma once

#include "kernels/cuda/tile.cuh"
#include "kernels/math/taps.h"

namespace ag::cuda {

using TileTaps = TileTap[kTaps][kTileVoxels];

// A thread for each voxel. Coefficients are read from where taps would land directly, without waiting for the
// link, and read again for the few that wrap.
AG_DEVICE void find_taps(const Stencil& stencil, const Course& course, Tile tile, TileTaps& taps) {
  const bool inside = thread_index() < tile.voxels;
  const int voxel = tile.first + (inside ? thread_index() : 0);
  const unsigned stored_link = stencil.links[voxel];
  const math::TapOffsets& offsets = course.offsets;
  TileTap found[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    const auto shifted = static_cast<unsigned>(voxel + offsets.direct[tap]);
    const int landing = shifted < course.voxels ? static_cast<int>(shifted) : voxel;
    found[tap] = {math::tap_coefficient(stencil, tap, voxel, landing), landing};
  }
  const unsigned link = inside ? stored_link : 0;
  if (link >> kWrapShift != 0) {
#pragma unroll
    for (int tap = 0; tap < kSelfTap; ++tap) {
      if ((link & math::wrap_bit(tap)) == 0) continue;
      const auto landing = static_cast<int>(voxel + offsets.wrapped[tap]);
      found[tap] = {math::tap_coefficient(stencil, tap, voxel, landing), landing};
    }
  }
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    taps[tap][thread_index()] = link & math::present_bit(tap) ? found[tap] : TileTap{0, voxel};
  }
}

// As bits. A matrix past the last has none, and so gathers the zeros that pad the panel.
AG_DEVICE unsigned taps_of(const Stencil& stencil, int matrix) {
  unsigned taps = 0;
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) taps |= stencil.matrix[tap] == matrix ? math::present_bit(tap) : 0U;
  return taps;
}

// One tap's values for kRowsAtOnce voxels that lie kStep apart.
template <int kCount, int kStep, class Source>
class TapRows {
 public:
  using Sums = Floats<kCount>[kRowsAtOnce];

  // Takes the lowest tap out of `left`. If there is none, the values are zeros.
  AG_DEVICE TapRows(const Source* source, int pitch, const TileTaps& taps, int first_row, unsigned& left)
      : rows_(taps[left != 0 ? lowest_bit(left) : 0] + first_row) {
    if (left == 0) return;
    left &= left - 1;
#pragma unroll
    for (int i = 0; i < kRowsAtOnce; ++i)
      values_[i] = Loaded<Source, kCount>(source + int64_t{rows_[i * kStep].voxel} * pitch);
  }

  AG_DEVICE void add_to(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kRowsAtOnce; ++i)
      add_scaled(sums[i], rows_[i * kStep].coefficient, values_[i].floats());
  }

 private:
  const TileTap* rows_;
  Loaded<Source, kCount> values_[kRowsAtOnce];
};

// A thread reads 16 bytes of a voxel, with neighbouring threads along the channels. The loads of a matrix's
// first two taps are all issued before any is used.
template <class Source, class Panel>
AG_DEVICE void gather_wide(const Stencil& stencil, const Source* source, int pitch, const TileTaps& taps,
                           int first_column, int depth, Panel& panel) {
  constexpr int kCount = 16 / sizeof(Source);
  constexpr int kAcross = kSlab / kCount;
  constexpr int kStep = kLayerThreads / kAcross;
  using Rows = TapRows<kCount, kStep, Source>;
  const int column = thread_index() % kAcross * kCount;
  if (column >= depth) return;
  source += (first_column + column) % pitch;
  const unsigned all = taps_of(stencil, (first_column + column) / pitch);
#pragma unroll 1
  for (int row = thread_index() / kAcross; row < kTileVoxels; row += kRowsAtOnce * kStep) {
    unsigned left = all;
    const Rows first(source, pitch, taps, row, left);
    const bool has_second = left != 0;
    const Rows second(source, pitch, taps, row, left);
    typename Rows::Sums sums = {};
    first.add_to(sums);
    if (has_second) second.add_to(sums);
    while (left != 0) Rows(source, pitch, taps, row, left).add_to(sums);
#pragma unroll
    for (int i = 0; i < kRowsAtOnce; ++i) store_floats(&panel[row + i * kStep][column], sums[i]);
  }
}

// A thread reads all taps of a voxel at once. The whole panel is one slab.
template <int kPitch, class Source, class Panel>
AG_DEVICE void gather_narrow(const Stencil& stencil, const Source* source, const TileTaps& taps, int depth,
                             Panel& panel) {
  TileTap own[kTaps];
  Loaded<Source, kPitch> values[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    own[tap] = taps[tap][thread_index()];
    values[tap] = Loaded<Source, kPitch>(source + int64_t{own[tap].voxel} * kPitch);
  }
#pragma unroll 1
  for (int column = 0; column < depth; column += 4) store_floats<4>(&panel[thread_index()][column], {});
#pragma unroll 1
  for (int matrix = 0; matrix < stencil.matrices; ++matrix) {
    Floats<kPitch> sum = {};
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      if (stencil.matrix[tap] == matrix) add_scaled(sum, own[tap].coefficient, values[tap].floats());
    }
    store_floats(&panel[thread_index()][matrix * kPitch], sum);
  }
}

// The slab has `depth` columns from `first_column` on.
template <class Source, class Panel>
AG_DEVICE void gather_slab(const Stencil& stencil, const Source* source, int pitch, const TileTaps& taps,
                           int first_column, int depth, Panel& panel) {
  if (pitch > 4) return gather_wide(stencil, source, pitch, taps, first_column, depth, panel);
  if (pitch == 4) return gather_narrow<4>(stencil, source, taps, depth, panel);
  if (pitch == 2) return gather_narrow<2>(stencil, source, taps, depth, panel);
  gather_narrow<1>(stencil, source, taps, depth, panel);
}

}  // namespace ag::cuda
