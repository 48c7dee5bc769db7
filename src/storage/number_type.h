// The kinds of number that arrays hold.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <tuple>

namespace ag::storage {

// IEEE binary16. Both conversions are free of branches, so that loops over them vectorise.
class Half {
 public:
  static constexpr float kLargest = 65504;

  Half() = default;

  // To nearest, ties to even: adding a power of two makes the hardware round at the right bit.
  explicit Half(float value) {
    const auto whole = std::bit_cast<uint32_t>(value);
    const uint32_t exponent = std::max(whole & 0x7F800000U, 0x38800000U);
    const auto sum = std::bit_cast<uint32_t>(std::abs(value) * 0x1p112F * 0x1p-110F +
                                             std::bit_cast<float>(exponent + 0x07800000U));
    const uint32_t magnitude = (sum >> 13U & 0x7C00U) + (sum & 0x0FFFU);
    bits_ = static_cast<uint16_t>((whole >> 16U & 0x8000U) | (std::isnan(value) ? 0x7E00U : magnitude));
  }

  explicit operator double() const { return static_cast<float>(*this); }
  explicit operator float() const {
    const uint32_t shifted = (bits_ & 0x7FFFU) << 13U;
    const auto finite = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
    return std::bit_cast<float>((shifted >= 0x0F800000U ? shifted | 0x70000000U : finite) | (bits_ & 0x8000U)
                                                                                                << 16U);
  }

 private:
  uint16_t bits_;
};

enum class Number { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64 };
using NumberTypes =
    std::tuple<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, Half, float, double>;

inline constexpr std::array kNumberNames{"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                                         "int64", "uint64", "float16", "float32", "float64"};

template <class T, size_t kIndex = 0>
constexpr Number number_of() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<kIndex, NumberTypes>>) {
    return static_cast<Number>(kIndex);
  } else {
    return number_of<T, kIndex + 1>();
  }
}

// Calls body(a value of the number's type).
template <class Body>
void with_type(Number number, const Body& body) {
  std::apply([&](auto... value) { ((number_of<decltype(value)>() == number ? body(value) : void()), ...); },
             NumberTypes());
}

inline size_t size_of(Number number) {
  size_t bytes = 0;
  with_type(number, [&](auto value) { bytes = sizeof value; });
  return bytes;
}

struct NumberType {
  Number number = Number::float64;
  int parts = 1;           // 2 for a complex number
  bool swapped = false;    // in the other byte order
  bool converted = false;  // stored in some unusual form, which is read as float64

  size_t bytes() const { return size_of(number) * parts; }
};

// "big-endian int16"
std::string describe(const NumberType& type, bool is_enum = false);

}  // namespace ag::storage
