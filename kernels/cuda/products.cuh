// A warp's matrix products on tensor cores, with operands and sums in registers. ptx.cuh says which thread
// holds which element.
#pragma once

#include "kernels/cuda/ptx.cuh"

namespace ag::cuda {

// The rows and columns of the sums of one tensor core instruction.
inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;

// A matrix of sums that is kDown instructions high and kAcross wide.
template <int kDown, int kAcross>
struct Sums {
  AG_DEVICE void operator+=(const Sums& other) {
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) {
      add_scaled(at[i / kAcross][i % kAcross], 1.0F, other.at[i / kAcross][i % kAcross]);
    }
  }

  // Row-major, with `stride` floats from one row to the next.
  AG_DEVICE void store(float* corner, int stride) const {
    corner += lane_index() / 4 * stride + lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) {
      const Floats<4>& sums = at[i / kAcross][i % kAcross];
      float* place = corner + i / kAcross * kMmaRows * stride + i % kAcross * kMmaColumns;
      store_floats<2>(place, {{sums.at[0], sums.at[1]}});
      store_floats<2>(place + 8 * stride, {{sums.at[2], sums.at[3]}});
    }
  }

  Floats<4> at[kDown][kAcross] = {};
};

// Floats as the nearest TF32 and what remains. Tensor cores would simply drop the last 13 bits, which makes
// every product a little too small, and a deep network multiplies those errors up.
template <int kCount>
struct Tf32Parts {
  AG_DEVICE explicit Tf32Parts(const Words<kCount>& words) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      leading.at[i] = (words.at[i] + 0x1000U) & 0xFFFFE000U;
      rest.at[i] =
          std::bit_cast<uint32_t>(std::bit_cast<float>(words.at[i]) - std::bit_cast<float>(leading.at[i]));
    }
  }

  Words<kCount> leading;
  Words<kCount> rest;
};

// multiply_add for GPUs without TF32, on the ordinary cores. Threads fetch their operands by shuffles.
template <int kDown, int kAcross>
AG_DEVICE void multiply_add_by_shuffles(Sums<kDown, kAcross>& sums, const Words<4> (&left)[kDown],
                                        const Words<2> (&right)[kAcross]) {
#pragma unroll 1
  for (int word = 0; word < 4; ++word) {
    const auto from_row = [&](uint32_t value, int row) {
      return __shfl_sync(kWholeWarp, std::bit_cast<float>(value), 4 * row + word);
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float rows[2 * kDown];
#pragma unroll
      for (int r = 0; r < 2 * kDown; ++r)
        rows[r] = from_row(left[r / 2].at[2 * half + r % 2], lane_index() / 4);
#pragma unroll
      for (int c = 0; c < 2 * kAcross; ++c) {
        const float column = from_row(right[c / 2].at[half], lane_index() % 4 * 2 + c % 2);
#pragma unroll
        for (int r = 0; r < 2 * kDown; ++r) sums.at[r / 2][c / 2].at[r % 2 * 2 + c % 2] += rows[r] * column;
      }
    }
  }
}

// sums += left @ right, where both are kSteps times 8 words deep.
//
// Three TF32 products give a float's: only the product of the two remainders, at most 2^-22 of the whole, is
// left out. Tensor cores round their sums towards zero, which over many steps would add up. So the small
// products go first, and for fp32 callers start from zero and add the result themselves.
template <class T, int kSteps, int kDown, int kAcross>
AG_DEVICE void multiply_add(Sums<kDown, kAcross>& sums, const Words<4> (&left)[kSteps][kDown],
                            const Words<2> (&right)[kSteps][kAcross]) {
  const auto for_each_block = [&](const auto& body) {
#pragma unroll
    for (int i = 0; i < kSteps * kDown * kAcross; ++i) {
      const int step = i / (kDown * kAcross);
      const int across = i / kDown % kAcross;
      body(sums.at[i % kDown][across], left[step][i % kDown], right[step][across]);
    }
  };
  if constexpr (!kHasTensorCores) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) multiply_add_by_shuffles(sums, left[step], right[step]);
  } else if constexpr (std::is_same_v<T, float>) {
#ifdef AG_TWO
    for_each_block([](Floats<4>& block, const Words<4>& a, const Words<2>& b) {
      Words<4> a2;
      Words<2> b2;
      const auto f = [](uint32_t w) { return std::bit_cast<float>(w); };
      for (int i = 0; i < 4; ++i)
        a2.at[i] = pack_bf16(f(a.at[i]) - f(a.at[i] & 0xFFFFE000U), f(a.at[i] & 0xFFFFE000U));
      for (int i = 0; i < 2; ++i) b2.at[i] = pack_bf16(f(b.at[i]), f(b.at[i]) - f(b.at[i] & 0xFFFFE000U));
      mma<__nv_bfloat16>(block, a2, b2);
    });
    for_each_block(mma<T>);
#else
    for_each_block([](Floats<4>& block, const Words<4>& a, const Words<2>& b) {
      mma<T>(block, Tf32Parts(a).rest, Tf32Parts(b).leading);
      mma<T>(block, Tf32Parts(a).leading, Tf32Parts(b).rest);
    });
    for_each_block([](Floats<4>& block, const Words<4>& a, const Words<2>& b) {
      mma<T>(block, Tf32Parts(a).leading, Tf32Parts(b).leading);
    });
#endif
  } else {
    for_each_block(mma<T>);
  }
}

// The rows of T that make an operand 8 words deep.
template <class T>
inline constexpr int kMmaDepth = 32 / sizeof(T);

// Reads kMmaDepth rows of 16 columns from shared memory, as an operand that is summed over its rows: as one
// left operand, or with kAsRight as two right ones.
template <bool kAsRight, class T>
AG_DEVICE Words<4> load_transposed(const T* corner, int stride) {
  const auto quarter = [&](int index) {
    const int down = kAsRight ? index % 2 : index / 2;
    const int across = kAsRight ? index / 2 : index % 2;
    return corner + down * (kMmaDepth<T> / 2) * stride + across * 8;
  };
  if constexpr (std::is_same_v<T, float>) {
    Words<4> words;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      words.at[i] = std::bit_cast<uint32_t>(quarter(i)[lane_index() % 4 * stride + lane_index() / 4]);
    }
    return words;
  } else {
    return load_matrices_transposed(quarter(lane_index() / 8) + lane_index() % 8 * stride);
  }
}

}  // namespace ag::cuda
