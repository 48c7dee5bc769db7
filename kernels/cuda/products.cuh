// A warp's share of the two products on a slab, in fp32 on the ordinary cores and in bf16 on tensor cores.
// Both accumulate in fp32.
//
//   Product::add    result[the warp's 32 voxels] += panel @ weights
//   add_outer       totals[one square] += panel^T @ other, over some of the tile's voxels
#pragma once

#include <mma.h>

#include "kernels/cuda/tile.cuh"

namespace ag::cuda {

// Where a square of the weight gradient lies, and which voxels go into it.
struct Square {
  int column;   // of the slab
  int channel;  // of `other`
  int first_row;
  int rows;
};

AG_DEVICE int warp_row() { return thread_index() / kWarp * kWarp; }

template <class T, int kWidth>
class Product;

// A thread holds kRows x (4 kQuads) sums. Its rows interleave with its neighbours', which spreads them over
// banks.
template <int kWidth>
class Product<float, kWidth> {
 public:
  using Memory = TileMemory<float, kWidth>;

  AG_DEVICE void add(const Memory& memory, int depth) {
#pragma unroll 2
    for (int k = 0; k < depth; k += 4) {
      Floats<4> weights[4][kQuads];
#pragma unroll
      for (int i = 0; i < 4 * kQuads; ++i) {
        weights[i / kQuads][i % kQuads] =
            load_floats<4>(&memory.weights[k + i / kQuads][channel(i % kQuads)]);
      }
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const Floats<4> values = load_floats<4>(&memory.panel[row(r)][k]);
#pragma unroll
        for (int i = 0; i < 4 * kQuads; ++i) {
          add_scaled(sums_[r][i % kQuads], values.at[i / kQuads], weights[i / kQuads][i % kQuads]);
        }
      }
    }
  }

  AG_DEVICE void store(Memory& memory) const {
#pragma unroll
    for (int i = 0; i < kRows * kQuads; ++i) {
      store_floats(&memory.result[row(i / kQuads)][channel(i % kQuads)], sums_[i / kQuads][i % kQuads]);
    }
  }

 private:
  static constexpr int kAcross = kWidth == 16 ? 4 : 8;
  static constexpr int kRows = kAcross;
  static constexpr int kQuads = kWidth / (4 * kAcross);

  AG_DEVICE static int row(int index) {
    return warp_row() + thread_index() % kWarp / kAcross + index * (kWarp / kAcross);
  }
  AG_DEVICE static int channel(int quad) { return 4 * (thread_index() % kAcross + quad * kAcross); }

  Floats<4> sums_[kRows][kQuads] = {};
};

// Each half of the warp covers the square with 4 x 4 sums a thread, for every other voxel.
template <int kWidth>
AG_DEVICE void add_outer(const TileMemory<float, kWidth>& memory, const Square& square, float* totals) {
  const int half = thread_index() / 16 % 2;
  const int column = thread_index() / 4 % 4 * 4;
  const int channel = thread_index() % 4 * 4;
  Floats<4> sums[4] = {};
#pragma unroll 8
  for (int row = square.first_row + half; row < square.first_row + square.rows; row += 2) {
    const Floats<4> gathered = load_floats<4>(&memory.panel[row][square.column + column]);
    const Floats<4> other = load_floats<4>(&memory.other[row][square.channel + channel]);
#pragma unroll
    for (int k = 0; k < 4; ++k) add_scaled(sums[k], gathered.at[k], other);
  }
  // The halves swap two rows each, and each adds two to the totals.
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    float* place = totals + (column + 2 * half + k) * kWidth + channel;
    Floats<4> total = load_floats<4>(place);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float kept = half == 0 ? sums[k].at[i] : sums[2 + k].at[i];
      const float sent = half == 0 ? sums[2 + k].at[i] : sums[k].at[i];
      total.at[i] += kept + __shfl_xor_sync(0xFFFFFFFFU, sent, 16);
    }
    store_floats(place, total);
  }
}

// Before sm_80 there are no bf16 tensor cores, and the back end never launches these.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
inline constexpr bool kHasBf16 = true;

namespace wmma = nvcuda::wmma;

template <class Role, class Layout>
using Operand = wmma::fragment<Role, kSquare, kSquare, kSquare, __nv_bfloat16, Layout>;
using Accumulator = wmma::fragment<wmma::accumulator, kSquare, kSquare, kSquare, float>;

// For bf16, nvcc forgets that load_matrix_sync's pointer is to shared memory, and reads element by element.
template <class Role, class Layout>
AG_DEVICE void load_shared(Operand<Role, Layout>& operand, const __nv_bfloat16* corner, unsigned stride) {
#ifdef __CUDA_ARCH__
  auto* words = reinterpret_cast<unsigned*>(&operand);
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(corner));
#define AG_LOAD_OPERAND(role, layout)                                           \
  asm volatile("wmma.load." role ".sync.aligned." layout                        \
               ".m16n16k16.shared.bf16 {%0, %1, %2, %3}, [%4], %5;"             \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) \
               : "r"(address), "r"(stride)                                      \
               : "memory")
  if constexpr (std::is_same_v<Role, wmma::matrix_b>) {
    static_assert(std::is_same_v<Layout, wmma::row_major>);
    AG_LOAD_OPERAND("b", "row");
  } else if constexpr (std::is_same_v<Layout, wmma::row_major>) {
    AG_LOAD_OPERAND("a", "row");
  } else {
    AG_LOAD_OPERAND("a", "col");
  }
#undef AG_LOAD_OPERAND
#else
  wmma::load_matrix_sync(operand, corner, stride);
#endif
}

template <int kWidth>
class Product<__nv_bfloat16, kWidth> {
 public:
  using Memory = TileMemory<__nv_bfloat16, kWidth>;

  AG_DEVICE Product() {
#pragma unroll
    for (int i = 0; i < 2 * kAcross; ++i) wmma::fill_fragment(sums_[i / kAcross][i % kAcross], 0.0F);
  }

  AG_DEVICE void add(const Memory& memory, int depth) {
    for (int k = 0; k < depth; k += kSquare) {
      Operand<wmma::matrix_a, wmma::row_major> values[2];
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        load_shared(values[r], &memory.panel[warp_row() + r * kSquare][k], kSlab + Memory::kPad);
      }
#pragma unroll
      for (int c = 0; c < kAcross; ++c) {
        Operand<wmma::matrix_b, wmma::row_major> weights;
        load_shared(weights, &memory.weights[k][c * kSquare], kWidth + Memory::kPad);
#pragma unroll
        for (int r = 0; r < 2; ++r) wmma::mma_sync(sums_[r][c], values[r], weights, sums_[r][c]);
      }
    }
  }

  AG_DEVICE void store(Memory& memory) const {
#pragma unroll
    for (int i = 0; i < 2 * kAcross; ++i) {
      float* corner = &memory.result[warp_row() + i / kAcross * kSquare][i % kAcross * kSquare];
      wmma::store_matrix_sync(corner, sums_[i / kAcross][i % kAcross], kWidth + Memory::kPad,
                              wmma::mem_row_major);
    }
  }

 private:
  static constexpr int kAcross = kWidth / kSquare;

  Accumulator sums_[2][kAcross];
};

// Reading the panel as column-major transposes it.
template <int kWidth>
AG_DEVICE void add_outer(const TileMemory<__nv_bfloat16, kWidth>& memory, const Square& square,
                         float* totals) {
  constexpr int kPad = TileMemory<__nv_bfloat16, kWidth>::kPad;
  Accumulator sums;
  wmma::load_matrix_sync(sums, totals, kWidth, wmma::mem_row_major);
#pragma unroll 2
  for (int row = square.first_row; row < square.first_row + square.rows; row += kSquare) {
    Operand<wmma::matrix_a, wmma::col_major> gathered;
    Operand<wmma::matrix_b, wmma::row_major> other;
    load_shared(gathered, &memory.panel[row][square.column], kSlab + kPad);
    load_shared(other, &memory.other[row][square.channel], kWidth + kPad);
    wmma::mma_sync(sums, gathered, other, sums);
  }
  wmma::store_matrix_sync(totals, sums, kWidth, wmma::mem_row_major);
}
#else
inline constexpr bool kHasBf16 = false;
#endif

}  // namespace ag::cuda
