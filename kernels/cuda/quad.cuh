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

// Only the epilogues run on quads.
#include "kernels/math/activation-inl.h"
#include "kernels/math/epilogue-inl.h"

template <class T>
AG_INLINE Lanes<T> as_lanes(const Pack<T, 4>& values) {
  return {values.at[0], values.at[1], values.at[2], values.at[3]};
}

// Holds what an epilogue reads of four elements of T, so that the loads for several rows can be issued
// together.
template <class T, class Epilogue>
struct HeldIo {
  AG_INLINE Flags load_signs(const uint8_t* /*signs*/) const {
    return {(signs & 0xFFU) != 0, (signs & 0xFF00U) != 0, (signs & 0xFF0000U) != 0, signs >> 24U != 0};
  }
  AG_INLINE void store_signs(uint8_t* to, Flags positive) const {
    *reinterpret_cast<Pack<bool, 4>*>(to) = positive;
  }
  AG_INLINE Real load(const Tensor& tensor, int64_t /*index*/) const {
    return as_lanes(&tensor == &epilogue->skip ? skip.floats() : slope.floats());
  }
  AG_INLINE void store(const Tensor& tensor, int64_t index, Real value) const {
    store_floats<4>(static_cast<T*>(tensor.data) + index, value);
  }

  AG_INLINE void read(const Epilogue& of, int64_t index) {
    epilogue = &of;
    if (of.skip) skip = Loaded<T, 4>(static_cast<const T*>(of.skip.data) + index);
    if constexpr (std::is_same_v<Epilogue, BackwardEpilogue>) {
      const void* teller = of.output ? of.output.data : of.slope.data;
      if (teller) slope = Loaded<T, 4>(static_cast<const T*>(teller) + index);
      if (of.signs) signs = *reinterpret_cast<const uint32_t*>(of.signs + index);
    }
  }

  Loaded<T, 4> skip;
  Loaded<T, 4> slope;  // or the output that tells it
  const Epilogue* epilogue = nullptr;
  uint32_t signs = 0;
};

}  // namespace ag::cuda::quad
