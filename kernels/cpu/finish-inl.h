// Applies a tail to `count` consecutive results, the first of which has flat index `index`.
#if defined(AG_CPU_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_FINISH_INL_H
#undef AG_CPU_FINISH_INL_H
#else
#define AG_CPU_FINISH_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// Larger outputs would leave the cache before they are read again, so they are written around it.
inline bool streams(const Grid& grid, const Tensor& output) {
  constexpr int64_t kStreamingBytes = int64_t{16} << 20U;
  return grid.voxels() * static_cast<int64_t>(output.voxel_bytes()) > kStreamingBytes;
}

template <bool kStreaming, class T, class Tail>
AG_INLINE void finish_each(const Tail tail, const float* result, int64_t index, int count) {
#pragma GCC unroll 3
  for (int i = 0; i < count; i += kLanes) {
    finish(tail, index + i, hn::Load(Floats(), result + i), ElementIo<kStreaming, T>());
  }
}

// The commonest tails are spelled out as constants, which lets the compiler drop their branches.
template <bool kStreaming, class T>
HWY_NOINLINE void finish_as(const ForwardTail& tail, const float* result, int64_t index, int count) {
  constexpr Activation kRelu = Activation::relu;
  if (tail.activation != kRelu || tail.slope || tail.dropped) {
    finish_each<kStreaming, T>(tail, result, index, count);
  } else if (tail.skip) {
    finish_each<kStreaming, T>(
        ForwardTail{.activation = kRelu, .signs = tail.signs, .skip = tail.skip, .output = tail.output},
        result, index, count);
  } else {
    finish_each<kStreaming, T>(ForwardTail{.activation = kRelu, .signs = tail.signs, .output = tail.output},
                               result, index, count);
  }
}

// A backward tail mostly writes over what it has just read, so it never streams.
template <bool kStreaming, class T>
HWY_NOINLINE void finish_as(const BackwardTail& tail, const float* result, int64_t index, int count) {
  constexpr Activation kRelu = Activation::relu;
  if (tail.activation != kRelu || tail.slope || tail.dropout.key ||
      (!tail.signs && (tail.skip || tail.whole))) {
    finish_each<false, T>(tail, result, index, count);
  } else if (tail.signs) {
    finish_each<false, T>(BackwardTail{.skip = tail.skip,
                                       .whole = tail.whole,
                                       .activation = kRelu,
                                       .signs = tail.signs,
                                       .gated = tail.gated},
                          result, index, count);
  } else {
    finish_each<false, T>(BackwardTail{.activation = kRelu, .output = tail.output, .gated = tail.gated},
                          result, index, count);
  }
}

template <bool kStreaming, class Tail>
AG_INLINE void finish_run(const Tail& tail, const float* result, int64_t index, int count) {
  with_element(result_of(tail).element, [&]<class T>(T /*element*/) HWY_ATTR {
    finish_as<kStreaming, T>(tail, result, index, count);
  });
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
