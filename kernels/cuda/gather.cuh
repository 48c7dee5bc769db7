// Gathers the panel into registers: panel[v][matrix, c] = sum over the matrix's taps of
// coefficient * source[u][c].
#pragma once

#include "kernels/cuda/layer_job.cuh"
#include "kernels/cuda/ptx.cuh"

namespace ag::cuda {

// math::TapOffsets in 32 bits. One that would not fit belongs to a tap that is never present.
struct TileOffsets {
  AG_DEVICE TileOffsets(const Grid& grid, int dilation) : voxels(static_cast<unsigned>(grid.voxels())) {
    const math::TapOffsets offsets = math::tap_offsets(grid, dilation);
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      direct[tap] = static_cast<unsigned>(offsets.direct[tap]);
      wrapped[tap] = static_cast<unsigned>(offsets.wrapped[tap]);
    }
  }

  unsigned direct[kTaps];
  unsigned voxels;
  unsigned wrapped[kTaps];
};

// A thread for each voxel. Coefficients are read from where taps would land directly, without waiting for the
// link, and read again for the few that wrap.
AG_DEVICE void find_taps(const Stencil& stencil, const TileOffsets& offsets, Tile tile, TileTaps& taps) {
  const int lane = lane_index();
  const unsigned voxel = tile.first + (lane < tile.voxels ? lane : 0);
  const unsigned stored_link = stencil.links[voxel];
  unsigned landings[kTaps];
  float coefficients[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    const unsigned shifted = voxel + offsets.direct[tap];
    landings[tap] = tap != kSelfTap && shifted < offsets.voxels ? shifted : voxel;
    coefficients[tap] = math::tap_coefficient(stencil, tap, voxel, landings[tap]);
  }
  const unsigned link = lane < tile.voxels ? stored_link : 0;
  if (link >> kWrapShift != 0) {
#pragma unroll
    for (int tap = 0; tap < kSelfTap; ++tap) {
      if ((link & math::wrap_bit(tap)) == 0) continue;
      landings[tap] = voxel + offsets.wrapped[tap];
      coefficients[tap] = math::tap_coefficient(stencil, tap, voxel, landings[tap]);
    }
  }
#pragma unroll
  for (int tap = 0; tap <= kPaddingTap; ++tap) {
    const bool present = tap < kTaps && (link & math::present_bit(tap)) != 0;
    taps.coefficients[tap][lane % kRowStep].at[lane / kRowStep] = present ? coefficients[tap % kTaps] : 0;
    taps.voxels[tap][lane % kRowStep].at[lane / kRowStep] = present ? landings[tap % kTaps] : voxel;
  }
}

// A thread's part of one slab at a time. `load` only starts the loads, so the warp can multiply one slab
// while the next is on its way.
template <class T>
class Gather {
 public:
  AG_DEVICE Gather(const Tensor& source, const PieceMap& pieces, const TileTaps& taps)
      : source_(source), pieces_(pieces), taps_(taps) {}

  AG_DEVICE void load(int slab) {
    place_ = pieces_.of(slab * kSlabPieces + lane_index() % kSlabPieces);
    load_tap(place_.taps, first_);
    if (const unsigned others = without_lowest(place_.taps); others != 0) load_tap(others, second_);
  }

  AG_DEVICE void sum(Piece (&rows)[kThreadRows]) {
    Floats<kColumns> sums[kThreadRows];
    add_tap<true>(place_.taps, first_, sums);
    for (unsigned left = without_lowest(place_.taps); left != 0;) {
      add_tap<false>(left, second_, sums);
      left = without_lowest(left);
      if (left != 0) load_tap(left, second_);
    }
#pragma unroll
    for (int i = 0; i < kThreadRows * 4; ++i) {
      const float* values = sums[i / 4].at + i % 4 * (kColumns / 4);
      if constexpr (std::is_same_v<T, float>) {
        rows[i / 4].at[i % 4] = std::bit_cast<uint32_t>(values[0]);
      } else {
        rows[i / 4].at[i % 4] = pack_bf16(values[0], values[1]);
      }
    }
  }

 private:
  static constexpr int kColumns = kPieceColumns<T>;
  using Rows = Loaded<T, kColumns>[kThreadRows];

  AG_DEVICE static unsigned without_lowest(unsigned taps) { return taps & (taps - 1); }

  // This and add_tap are for the lowest of `taps`.
  AG_DEVICE void load_tap(unsigned taps, Rows& rows) const {
    const Words<kThreadRows> voxels = taps_.voxels[lowest_bit(taps)][lane_index() / kSlabPieces];
    const auto* piece = static_cast<const std::byte*>(source_.data) + place_.piece * sizeof(Piece);
    const unsigned voxel_bytes = source_.pitch * sizeof(T);
    with_count<kColumns>(source_.pitch, [&](auto count) {
#pragma unroll
      for (int r = 0; r < kThreadRows; ++r) {
        rows[r] = {static_cast<const T*>(global_element(piece, voxels.at[r], voxel_bytes)), count};
      }
    });
  }

  template <bool kIsFirst>
  AG_DEVICE void add_tap(unsigned taps, const Rows& rows, Floats<kColumns> (&sums)[kThreadRows]) const {
    const Floats<kThreadRows> coefficients = taps_.coefficients[lowest_bit(taps)][lane_index() / kSlabPieces];
#pragma unroll
    for (int r = 0; r < kThreadRows; ++r) {
      if (kIsFirst) sums[r] = {};
      add_scaled(sums[r], coefficients.at[r], rows[r].floats());
    }
  }

  const Tensor& source_;
  const PieceMap& pieces_;
  const TileTaps& taps_;
  PieceMap::Place place_{};
  Rows first_;
  Rows second_;
};

}  // namespace ag::cuda
