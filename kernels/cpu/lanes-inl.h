// The lane maths on Highway vectors. Included once for each instruction set.
#if defined(AG_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef AG_CPU_LANES_INL_H
#undef AG_CPU_LANES_INL_H
#else
#define AG_CPU_LANES_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "kernels/cpu/elements-inl.h"
#include "kernels/math/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
using Flags = hn::Mask<Floats>;

inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

// NOLINTBEGIN(google-explicit-constructor): scalars must convert, as they do where a lane is a plain float.
struct Real {
  Vector raw;
  AG_INLINE Real(Vector vector) : raw(vector) {}
  AG_INLINE Real(float value) : raw(hn::Set(Floats(), value)) {}
};

struct Bits {
  hn::Vec<Words> raw;
  AG_INLINE Bits(hn::Vec<Words> vector) : raw(vector) {}
  AG_INLINE Bits(uint32_t value) : raw(hn::Set(Words(), value)) {}
};
// NOLINTEND(google-explicit-constructor)

AG_INLINE Real operator+(Real a, Real b) { return hn::Add(a.raw, b.raw); }
AG_INLINE Real operator-(Real a, Real b) { return hn::Sub(a.raw, b.raw); }
AG_INLINE Real operator*(Real a, Real b) { return hn::Mul(a.raw, b.raw); }
AG_INLINE Real operator/(Real a, Real b) { return hn::Div(a.raw, b.raw); }
AG_INLINE Flags operator<(Real a, Real b) { return hn::Lt(a.raw, b.raw); }
AG_INLINE Flags operator==(Real a, Real b) { return hn::Eq(a.raw, b.raw); }

AG_INLINE Bits operator+(Bits a, Bits b) { return hn::Add(a.raw, b.raw); }
AG_INLINE Bits operator*(Bits a, Bits b) { return hn::Mul(a.raw, b.raw); }
AG_INLINE Bits operator&(Bits a, Bits b) { return hn::And(a.raw, b.raw); }
AG_INLINE Bits operator^(Bits a, Bits b) { return hn::Xor(a.raw, b.raw); }
AG_INLINE Bits operator>>(Bits a, int shift) { return hn::ShiftRightSame(a.raw, shift); }

AG_INLINE Real select(Flags condition, Real yes, Real no) {
  return hn::IfThenElse(condition, yes.raw, no.raw);
}
AG_INLINE Real fused(Real a, Real b, Real addend) { return hn::MulAdd(a.raw, b.raw, addend.raw); }
AG_INLINE Real maximum(Real a, Real b) { return hn::Max(a.raw, b.raw); }
AG_INLINE Real absolute(Real x) { return hn::Abs(x.raw); }
AG_INLINE Real square_root(Real x) { return hn::Sqrt(x.raw); }
AG_INLINE Real exponential(Real x) { return hn::Exp(Floats(), x.raw); }
AG_INLINE Real logarithm(Real x) { return hn::Log(Floats(), x.raw); }
AG_INLINE Real hyperbolic_tangent(Real x) { return hn::Tanh(Floats(), x.raw); }
AG_INLINE Flags is_nan(Real x) { return hn::IsNaN(x.raw); }
AG_INLINE Real to_real(Bits x) {
  return hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), x.raw));
}
AG_INLINE Bits lane_numbers() { return hn::Iota(Words(), 0); }
AG_INLINE Bits load_links(const Link* links) {
  return hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<Link, Words>(), links));
}

#include "kernels/math/all-inl.h"

// Element access for the lane maths, to tensors of T.
template <bool kStreaming, class T = float>
struct ElementIo {
  using Bytes = hn::Rebind<uint8_t, Floats>;

  AG_INLINE Flags load_signs(const uint8_t* signs) const {
    return hn::RebindMask(Floats(),
                          hn::Ne(hn::PromoteTo(Words(), hn::LoadU(Bytes(), signs)), hn::Zero(Words())));
  }

  AG_INLINE void store_signs(uint8_t* signs, Flags positive) const {
    hn::StoreU(hn::TruncateTo(Bytes(), hn::VecFromMask(Words(), hn::RebindMask(Words(), positive))), Bytes(),
               signs);
  }

  AG_INLINE Real load(const Tensor& tensor, int64_t index) const {
    return load_floats(Floats(), static_cast<const T*>(tensor.data) + index);
  }

  AG_INLINE void store(const Tensor& tensor, int64_t index, Real value) const {
    store_floats<kStreaming>(value.raw, Floats(), static_cast<T*>(tensor.data) + index);
  }
};

inline constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

// Calls body(std::integral_constant<int, value>) for a power of two up to kMost; larger values give kMost.
template <int kMost, class Body>
AG_INLINE void with_power_of_two(int value, const Body& body) {
  if constexpr (kMost > 1) {
    if (value < kMost) return with_power_of_two<kMost / 2>(value, body);
  }
  body(std::integral_constant<int, kMost>());
}

}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
