#pragma once
#pragma GCC system_header

#include <bit>
#include <cstdint>

struct __nv_bfloat16 {
  __nv_bfloat16() = default;

  // To nearest, ties to even.
  explicit __nv_bfloat16(float value) {
    const auto whole = std::bit_cast<uint32_t>(value);
    bits = value != value ? 0x7FFF : static_cast<uint16_t>((whole + 0x7FFFU + (whole >> 16U & 1U)) >> 16U);
  }

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }

  uint16_t bits;
};
