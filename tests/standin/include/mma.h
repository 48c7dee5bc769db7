// The 16x16x16 warp matrix calls. Lane l computes half of row l / 2, and holds just what that takes.
#pragma once
#pragma GCC system_header

#include <cuda_runtime.h>

#include <algorithm>
#include <type_traits>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Role, int M, int N, int K, class T, class Layout = row_major>
struct fragment {
  static_assert(M == 16 && N == 16 && K == 16);
  static constexpr int kRows = std::is_same_v<Role, matrix_b> ? 16 : 1;
  static constexpr int kColumns = std::is_same_v<Role, matrix_a> ? 16 : 8;

  // Calls body(value held, its place in memory).
  template <class Memory, class Body>
  void visit(Memory* corner, unsigned stride, const Body& body) {
    standin::require(reinterpret_cast<uintptr_t>(corner) % 32 == 0,
                     "a matrix that is not aligned to 32 bytes");
    standin::require(stride * sizeof(T) % 16 == 0, "a matrix whose stride is no multiple of 16 bytes");
    const unsigned top = kRows == 1 ? threadIdx.x % 32 / 2 : 0;
    const unsigned left = kColumns == 8 ? threadIdx.x % 2 * 8 : 0;
    for (unsigned r = 0; r < kRows; ++r) {
      for (unsigned c = 0; c < kColumns; ++c) {
        body(x[r][c], corner[std::is_same_v<Layout, row_major> ? (top + r) * stride + left + c
                                                               : (left + c) * stride + top + r]);
      }
    }
  }

  float x[kRows][kColumns];
};

using Sums = fragment<accumulator, 16, 16, 16, float>;

inline void fill_fragment(Sums& sums, float value) { std::fill_n(sums.x[0], 8, value); }

template <class Role, class T, class Layout>
void load_matrix_sync(fragment<Role, 16, 16, 16, T, Layout>& held, const T* corner, unsigned stride,
                      layout_t = mem_row_major) {
  held.visit(corner, stride, [](float& value, const T& place) { value = static_cast<float>(place); });
}

inline void store_matrix_sync(float* corner, Sums sums, unsigned stride, layout_t) {
  sums.visit(corner, stride, [](float value, float& place) { place = value; });
}

template <class A, class B>
void mma_sync(Sums& result, const A& a, const B& b, Sums sums) {
  for (int k = 0; k < 16; ++k) {
    for (int c = 0; c < 8; ++c) sums.x[0][c] += a.x[0][k] * b.x[k][c];
  }
  result = sums;
}

}  // namespace nvcuda::wmma
