// Applies an epilogue to `count` consecutive results, the first of which has flat index `index`.
#if defined(AG_CPU_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_FINISH_INL_H
#undef AG_CPU_FINISH_INL_H
#else
#define AG_CPU_FINISH_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/math/plain_epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

// Larger outputs would leave the cache before they are read again, so they are written around it.
inline bool streams(const Grid& grid, const Tensor& output) {
  constexpr int64_t kStreamingBytes = int64_t{16} << 20U;
  return grid.voxels() * static_cast<int64_t>(output.voxel_bytes()) > kStreamingBytes;
}

template <bool kStreaming, class T, class Epilogue>
AG_INLINE void finish_each(const Epilogue epilogue, const float* result, int64_t index, int count) {
#pragma GCC unroll 3
  for (int i = 0; i < count; i += kLanes) {
    finish(epilogue, index + i, hn::Load(Floats(), result + i), ElementIo<kStreaming, T>());
  }
}

template <bool kStreaming, class T, class Epilogue>
HWY_NOINLINE void finish_as(const Epilogue& epilogue, const float* result, int64_t index, int count) {
  if (!math::is_plain(epilogue)) return finish_each<kStreaming, T>(epilogue, result, index, count);
  Epilogue plain = math::as_plain(epilogue);
  if (epilogue.skip) return finish_each<kStreaming, T>(plain, result, index, count);
  plain.skip = {};
  finish_each<kStreaming, T>(plain, result, index, count);
}

template <bool kStreaming, class Epilogue>
AG_INLINE void finish_run(const Epilogue& epilogue, const float* result, int64_t index, int count) {
  with_element(result_of(epilogue).element, [&]<class T>(T /*element*/) HWY_ATTR {
    finish_as<kStreaming, T>(epilogue, result, index, count);
  });
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
