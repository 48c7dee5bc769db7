#pragma once

#include "kernels/api/types.h"

namespace ag::cpu {

// The upper half of a float.
struct Bfloat {
  Bfloat() = default;

  // To nearest, ties to even. The NaNs that arithmetic makes stay NaN.
  AG_INLINE explicit Bfloat(float value) {
    const auto whole = std::bit_cast<uint32_t>(value);
    bits = static_cast<uint16_t>((whole + 0x7FFFU + (whole >> 16U & 1U)) >> 16U);
  }

  AG_INLINE explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }

  uint16_t bits;
};

// Calls body(the tensor's elements), as floats or as Bfloats.
template <class Body>
AG_INLINE auto with_elements(const Tensor& tensor, const Body& body) {
  return tensor.element == Element::fp32 ? body(tensor.floats()) : body(static_cast<Bfloat*>(tensor.data));
}

}  // namespace ag::cpu
