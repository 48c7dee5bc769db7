// The lane maths on four consecutive elements, so that a thread moves them in one access.
#pragma once

#include "kernels/cuda/access.cuh"
#include "kernels/math/scalar.h"

namespace ag::cuda::quad {

template <class T>
struct Lanes : Pack<T, 4> {
  AG_INLINE Lanes(T a, T b, T c, T d) : Pack<T, 4>{{a, b, c, d}} {}
  AG_INLINE Lanes(T value) : Lanes(value, value, value, value) {}  // NOLINT(google-explicit-constructor)
};

using Real = Lanes<float>;
using Bits = Lanes<uint32_t>;
using Flags = Lanes<bool>;

// The four values of an expression in i.
#define AG_EACH_LANE(expression)                       \
  const auto lane = [&](int i) { return expression; }; \
  return { lane(0), lane(1), lane(2), lane(3) }

AG_INLINE Real operator+(Real a, Real b) { AG_EACH_LANE(a.at[i] + b.at[i]); }
AG_INLINE Real operator-(Real a, Real b) { AG_EACH_LANE(a.at[i] - b.at[i]); }
AG_INLINE Real operator*(Real a, Real b) { AG_EACH_LANE(a.at[i] * b.at[i]); }
AG_INLINE Real operator/(Real a, Real b) { AG_EACH_LANE(a.at[i] / b.at[i]); }
AG_INLINE Flags operator<(Real a, Real b) { AG_EACH_LANE(a.at[i] < b.at[i]); }

AG_INLINE Bits operator+(Bits a, Bits b) { AG_EACH_LANE(a.at[i] + b.at[i]); }
AG_INLINE Bits operator*(Bits a, Bits b) { AG_EACH_LANE(a.at[i] * b.at[i]); }
AG_INLINE Bits operator^(Bits a, Bits b) { AG_EACH_LANE(a.at[i] ^ b.at[i]); }
AG_INLINE Bits operator>>(Bits a, int shift) { AG_EACH_LANE(a.at[i] >> shift); }

AG_INLINE Real select(Flags condition, Real yes, Real no) {
  AG_EACH_LANE(condition.at[i] ? yes.at[i] : no.at[i]);
}
AG_INLINE Real fused(Real a, Real b, Real addend) { return a * b + addend; }
AG_INLINE Real absolute(Real x) { AG_EACH_LANE(scalar::absolute(x.at[i])); }
AG_INLINE Real exponential(Real x) { AG_EACH_LANE(scalar::exponential(x.at[i])); }
AG_INLINE Real hyperbolic_tangent(Real x) { AG_EACH_LANE(scalar::hyperbolic_tangent(x.at[i])); }
AG_INLINE Real to_real(Bits x) { AG_EACH_LANE(scalar::to_real(x.at[i])); }
AG_INLINE Bits lane_numbers() { return {0, 1, 2, 3}; }

#undef AG_EACH_LANE

// Only the tails run on quads.
#include "kernels/math/activation-inl.h"
#include "kernels/math/tail-inl.h"

template <class T>
AG_INLINE Lanes<T> as_lanes(const Pack<T, 4>& values) {
  return {values.at[0], values.at[1], values.at[2], values.at[3]};
}

struct Io {
  AG_INLINE Flags load_signs(const uint8_t* signs) const {
    return as_lanes(Pack<bool, 4>(*reinterpret_cast<const Pack<bool, 4>*>(signs)));
  }
  AG_INLINE void store_signs(uint8_t* signs, Flags positive) const {
    *reinterpret_cast<Pack<bool, 4>*>(signs) = positive;
  }
  AG_INLINE Real load(const Tensor& tensor, int64_t index) const {
    return as_lanes(load_floats<4>(tensor, index));
  }
  AG_INLINE void store(const Tensor& tensor, int64_t index, Real value) const {
    store_floats<4>(tensor, index, value);
  }
};

}  // namespace ag::cuda::quad

namespace ag::cuda {

// Applies a tail to one element or four.
template <class Tail, int kCount>
AG_DEVICE void finish_run(const Tail& tail, int64_t index, const Floats<kCount>& sums) {
  if constexpr (kCount == 4) {
    quad::finish(tail, index, quad::as_lanes(sums), quad::Io());
  } else {
    scalar::finish(tail, index, sums.at[0], ScalarIo());
  }
}

}  // namespace ag::cuda
