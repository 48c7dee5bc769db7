// Takes the place of the real file of this name, whose comments say what each instruction does.
#pragma once
#pragma GCC system_header

#include "kernels/cuda/access.cuh"

namespace ag::cuda {

inline constexpr bool kHasTensorCores = true;

// As on the device, a float's last 13 bits are ignored, and the sum is rounded towards zero.
template <class T>
void mma(Floats<4>& sums, const Words<4>& left, const Words<2>& right) {
  const standin::Operands* lanes =
      standin::exchange({left.at[0], left.at[1], left.at[2], left.at[3], right.at[0], right.at[1]});
  const auto product = [](uint32_t a, uint32_t b) {
    return double{std::bit_cast<float>(a)} * std::bit_cast<float>(b);
  };
  const standin::Operands* own_row = lanes + lane_index() / 4 * 4;
  for (int i = 0; i < 4; ++i) {
    const standin::Operands* own_column = lanes + (lane_index() % 4 * 2 + i % 2) * 4;
    double sum = sums.at[i];
    for (int word = 0; word < 8; ++word) {
      const uint32_t a = own_row[word % 4][word / 4 * 2 + i / 2];
      const uint32_t b = own_column[word % 4][4 + word / 4];
      sum += sizeof(T) == 4 ? product(a & 0xFFFFE000U, b & 0xFFFFE000U)
                            : product(a << 16U, b << 16U) + product(a & 0xFFFF0000U, b & 0xFFFF0000U);
    }
    constexpr uint64_t kBitsOfFloat = ~uint64_t{0} << 29U;
    sums.at[i] = static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(sum) & kBitsOfFloat));
  }
}

inline Words<4> load_matrices_transposed(const __nv_bfloat16* row) {
  standin::require(reinterpret_cast<uintptr_t>(row) % 16 == 0,
                   "a matrix row that is not aligned to 16 bytes");
  standin::Operands own{};
  for (int i = 0; i < 4; ++i) own[i] = row[2 * i].bits | uint32_t{row[2 * i + 1].bits} << 16U;
  const standin::Operands* rows = standin::exchange(own);
  const int column = lane_index() / 4;
  const auto element = [&](int index) { return rows[index][column / 2] >> column % 2 * 16 & 0xFFFFU; };
  Words<4> words;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const int first = 8 * matrix + lane_index() % 4 * 2;
    words.at[matrix] = element(first) | element(first + 1) << 16U;
  }
  return words;
}

inline uint32_t pack_bf16(float low, float high) {
  return __nv_bfloat16(low).bits | uint32_t{__nv_bfloat16(high).bits} << 16U;
}

inline const void* global_element(const void* first, unsigned index, unsigned bytes) {
  return static_cast<const std::byte*>(first) + uint64_t{index} * bytes;
}

inline void prefetch_to_l2(const void* /*address*/) {}

inline void await_previous_kernel() { standin::has_awaited() = true; }

}  // namespace ag::cuda
