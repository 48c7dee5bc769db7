// Applies an epilogue to results that a kernel has left in L1.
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

// Takes `count` consecutive results, the first of which has flat index `index`.
template <class Epilogue>
using Finisher = void (*)(const Epilogue& epilogue, const float* result, int64_t index, int count);

// The loop that suits this epilogue. A streaming one needs hwy::FlushStream afterwards.
Finisher<ForwardEpilogue> finisher_for(const ForwardEpilogue& epilogue, bool streaming);
Finisher<BackwardEpilogue> finisher_for(const BackwardEpilogue& epilogue, bool streaming);

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
