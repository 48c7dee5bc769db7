#include "data/sorting.h"

#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

namespace ag {

// A radix sort, from the lowest byte up.
void sort_numbers(std::vector<double>& values) {
  // Its order as an integer is that of the number. Negating leaves low bytes that are zero as they are.
  const auto key_of = [](double value) {
    constexpr uint64_t kSign = uint64_t{1} << 63U;
    const auto bits = std::bit_cast<uint64_t>(value);
    const uint64_t negative = -(bits >> 63U);
    return (((bits & ~kSign) ^ negative) - negative) ^ kSign;
  };
  uint64_t varying = 0;
  for (const double value : values) varying |= key_of(value) ^ key_of(values.front());
  std::vector<double> sorted(values.size());
  // Values that came from integers or from float32 are alike in their low bits.
  for (int shift = std::countr_zero(varying); shift < 64 - std::countl_zero(varying); shift += 8) {
    const auto digit_of = [&](double value) { return key_of(value) >> shift & 0xFFU; };
    std::array<size_t, 256> places{};
    for (const double value : values) ++places[digit_of(value)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const double value : values) sorted[places[digit_of(value)]++] = value;
    values.swap(sorted);
  }
}

}  // namespace ag
