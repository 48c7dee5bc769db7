// One loop applies every epilogue. It is compiled for each of the common ones with what they lack spelled
// out as constants, so that those branches are gone.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/finish.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/finish-inl.h"
#include "kernels/math/plain_epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

// A plain epilogue has a ReLU or no activation, and no dropout. The other flags describe only a plain one.
template <bool kStreaming, class T, bool kIsPlain, bool kRectifies, bool kHasSkip, bool kHasSigns,
          class Epilogue>
void finish_each(const Epilogue& given, const float* result, int64_t index, int count) {
  Epilogue epilogue = kIsPlain ? math::as_plain(given) : given;
  if constexpr (kIsPlain) {
    if (!kRectifies) epilogue.activation = Activation::none;
    if (!kHasSkip) epilogue.skip = {};
    if (!kHasSigns) epilogue.signs = nullptr;
    if constexpr (std::is_same_v<Epilogue, BackwardEpilogue>) {
      if (!kRectifies || kHasSigns) epilogue.output = {};
    } else if (!epilogue.output) {
      __builtin_unreachable();
    }
    if ((kHasSkip && !epilogue.skip) || (kHasSigns && !epilogue.signs)) __builtin_unreachable();
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes) {
    finish(epilogue, index + i, hn::Load(Floats(), result + i), ElementIo<kStreaming, T>());
  }
}

template <bool kStreaming, class T, bool kHasSkip, class Epilogue>
Finisher<Epilogue> plain_finisher(const Epilogue& epilogue) {
  if (epilogue.activation == Activation::none)
    return finish_each<kStreaming, T, true, false, kHasSkip, false>;
  if (epilogue.signs) return finish_each<kStreaming, T, true, true, kHasSkip, true>;
  return finish_each<kStreaming, T, true, true, kHasSkip, false>;
}

template <bool kStreaming, class T, class Epilogue>
Finisher<Epilogue> finisher_as(const Epilogue& epilogue) {
  Epilogue rectified = epilogue;
  if (epilogue.activation == Activation::none) rectified.activation = Activation::relu;
  if (!math::is_plain(rectified)) return finish_each<kStreaming, T, false, false, false, false>;
  return epilogue.skip ? plain_finisher<kStreaming, T, true>(epilogue)
                       : plain_finisher<kStreaming, T, false>(epilogue);
}

template <class Epilogue>
Finisher<Epilogue> choose_finisher(const Epilogue& epilogue, bool streaming) {
  Finisher<Epilogue> finisher = nullptr;
  with_element(result_of(epilogue).element, [&]<class T>(T /*element*/) {
    finisher = streaming ? finisher_as<true, T>(epilogue) : finisher_as<false, T>(epilogue);
  });
  return finisher;
}

}  // namespace

Finisher<ForwardEpilogue> finisher_for(const ForwardEpilogue& epilogue, bool streaming) {
  return choose_finisher(epilogue, streaming);
}

Finisher<BackwardEpilogue> finisher_for(const BackwardEpilogue& epilogue, bool streaming) {
  return choose_finisher(epilogue, streaming);
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
