// Transposing in registers. Included once for each instruction set.
#if defined(AG_CPU_UNZIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_UNZIP_INL_H
#undef AG_CPU_UNZIP_INL_H
#else
#define AG_CPU_UNZIP_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// Seen as one array, the even elements move to the front half and the odd ones to the back. That rotates the
// bits of each element's index by one, so enough rounds transpose a matrix, and more rounds undo it.
template <int kCount>
AG_INLINE void unzip(Vector (&vectors)[kCount], int rounds) {
  if constexpr (kCount > 1) {
#pragma GCC unroll 4
    for (int round = 0; round < rounds; ++round) {
      Vector unzipped[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount / 2; ++i) {
        unzipped[i] = hn::ConcatEven(Floats(), vectors[2 * i + 1], vectors[2 * i]);
        unzipped[kCount / 2 + i] = hn::ConcatOdd(Floats(), vectors[2 * i + 1], vectors[2 * i]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) vectors[i] = unzipped[i];
    }
  }
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
