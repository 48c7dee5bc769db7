// Vectors of floats to and from either element type, and the products of each. Included once for each
// instruction set.
#if defined(AG_CPU_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_ELEMENTS_INL_H
#undef AG_CPU_ELEMENTS_INL_H
#else
#define AG_CPU_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/cpu/bfloat.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The back end offers bf16 only where the processor has AVX-512's instructions for it. Highway 1.0 lacks
// them.
inline constexpr bool kHasBfloat = HWY_TARGET == HWY_AVX3;

// How many elements a lane of a product holds.
template <class T>
inline constexpr int kPack = std::is_same_v<T, float> ? 1 : 2;

// Calls body(an element).
template <class Body>
AG_INLINE void with_element(Element element, const Body& body) {
  if constexpr (kHasBfloat) {
    if (element == Element::bf16) return body(Bfloat{});
  }
  body(float{});
}

template <class Tag>
AG_INLINE hn::Vec<Tag> load_floats(Tag tag, const float* from) {
  return hn::LoadU(tag, from);
}

template <class Tag>
AG_INLINE auto load_bits(Tag /*tag*/, const Bfloat* from) {
  return hn::PromoteTo(hn::RebindToUnsigned<Tag>(), hn::LoadU(hn::Rebind<uint16_t, Tag>(), &from->bits));
}

template <class Tag>
AG_INLINE hn::Vec<Tag> load_floats(Tag tag, const Bfloat* from) {
  return hn::BitCast(tag, hn::ShiftLeft<16>(load_bits(tag, from)));
}

// Streaming stores bypass the cache, and need hwy::FlushStream afterwards.
template <bool kStreaming = false, class Tag, class T>
AG_INLINE void store_floats(hn::Vec<Tag> values, Tag tag, T* to) {
  const auto store = [](auto vector, auto own_tag, auto* place) HWY_ATTR {
    kStreaming ? hn::Stream(vector, own_tag, place) : hn::Store(vector, own_tag, place);
  };
  if constexpr (std::is_same_v<T, float>) {
    store(values, tag, to);
  } else {
    const hn::Rebind<uint16_t, Tag> halves;
    hn::Vec<decltype(halves)> rounded;
    asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(values.raw));
    store(rounded, halves, &to->bits);
  }
}

// sums + a * b in each lane, where bf16 adds the products of both pairs.
template <class T, class V>
AG_INLINE V multiply_add(V a, V b, V sums) {
  if constexpr (HWY_TARGET == HWY_AVX2) {
    // Free to choose among the instruction's forms, GCC moves the sums from register to register, and with
    // only 16 of them it then spills some.
    asm("vfmadd231ps %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
    return sums;
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::MulAdd(a, b, sums);
  } else {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
