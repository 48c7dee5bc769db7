// The instructions that CUDA C++ has no name for. The tests' stand-in has its own version of this file.
#pragma once

#include "kernels/cuda/access.cuh"

namespace ag::cuda {

// Before sm_80, tensor cores take neither TF32 nor bf16.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
inline constexpr bool kHasTensorCores = true;
#else
inline constexpr bool kHasTensorCores = false;
#endif

// sums (16 x 8) += left (16 x 8 words) @ right (8 words x 8), by a whole warp. A word is one float, of which
// only TF32's 11 leading bits count, or two bf16. With row = lane / 4 and word = lane % 4, a thread holds
//
//   left    (row, word), (row + 8, word), (row, word + 4), (row + 8, word + 4)
//   right   (word, row), (word + 4, row)
//   sums    (row, 2 word), (row, 2 word + 1), (row + 8, 2 word), (row + 8, 2 word + 1)
template <class T>
AG_DEVICE void mma(Floats<4>& sums, const Words<4>& left, const Words<2>& right) {
#define AG_MMA(shape, type)                                                                   \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
      : "+f"(sums.at[0]), "+f"(sums.at[1]), "+f"(sums.at[2]), "+f"(sums.at[3])                \
      : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]), "r"(right.at[0]), \
        "r"(right.at[1]))
  if constexpr (std::is_same_v<T, float>) {
    AG_MMA("m16n8k8", "tf32");
  } else {
    AG_MMA("m16n8k16", "bf16");
  }
#undef AG_MMA
}

// Loads four 8 x 8 matrices from shared memory, transposed. Lane 8 m + r names row r of matrix m. Word m of
// the result holds the elements (2 word, row) and (2 word + 1, row) of that matrix.
AG_DEVICE Words<4> load_matrices_transposed(const __nv_bfloat16* row) {
  Words<4> words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
  return words;
}

// Both rounded to nearest, with `low` in the word's low half.
AG_DEVICE uint32_t pack_bf16(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  return *reinterpret_cast<const uint32_t*>(&pair);
}

// first + index * bytes, in one instruction. nvcc would spend three on it.
AG_DEVICE const void* global_element(const void* first, unsigned index, unsigned bytes) {
  const void* address = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "r"(bytes), "l"(first));
  __builtin_assume(__isGlobal(address));
  return address;
}

AG_DEVICE void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
}

// A kernel that `launch_early` starts calls this before it touches global memory. It waits for the kernel
// before, and lets the one after get ready in turn.
AG_DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace ag::cuda
