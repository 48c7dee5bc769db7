#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "storage/number_type.h"

namespace ag::storage {

// What an array's stored numbers stand for: number * scale + offset, or no value if the number is among the
// missing ones or outside the valid range.
struct Packing {
  // Whether every stored number stands for itself.
  bool is_plain() const { return missing.empty() && !has_range() && scale == 1 && offset == 0; }
  bool has_range() const { return std::isfinite(valid_min) || std::isfinite(valid_max); }

  // Reads these numbers as themselves even if one is the default fill.
  void keep_as_values(std::span<const int64_t> numbers);

  // "x 0.5 + 100, missing -999", or nothing.
  std::string describe() const;

  Number number;  // what the stored bits are

  // These are stored numbers. A long double holds every 64-bit integer exactly.
  std::vector<long double> missing;
  std::optional<long double> default_fill;  // one that is missing only by its format's default
  long double valid_min = -INFINITY;
  long double valid_max = INFINITY;

  double scale = 1;
  double offset = 0;
};

// Applies a packing to stored numbers. It compares them in their own type, so no 64-bit integer is mistaken
// for its neighbour.
template <class Stored>
class Unpacker {
 public:
  explicit Unpacker(const Packing& packing)
      : missing_(packing.missing.begin(), packing.missing.end()),
        scale_(packing.scale),
        offset_(packing.offset) {
    if (std::isfinite(packing.valid_min)) low_ = static_cast<Value>(packing.valid_min);
    if (std::isfinite(packing.valid_max)) high_ = static_cast<Value>(packing.valid_max);
  }

  // Calls body(unpack), where unpack(stored) is a double, and NaN for a missing value. In the usual cases
  // unpack has no loop, so that the caller's loop vectorises.
  template <class Body>
  void apply(const Body& body) const {
    const auto unless = [&](const auto& is_missing) {
      body([is_missing, low = low_, high = high_, scale = scale_, offset = offset_](Stored stored) {
        const auto value = static_cast<Value>(stored);
        // Choosing between offsets, and not between results, leaves no branch around the arithmetic.
        const bool is_absent = (value < low) | (value > high) | is_missing(value);
        return static_cast<double>(value) * scale + (is_absent ? NAN : offset);
      });
    };
    if (missing_.size() == 1) return unless([only = missing_[0]](Value value) { return value == only; });
    unless([&](Value value) { return std::ranges::find(missing_, value) != missing_.end(); });
  }

 private:
  using Value = std::conditional_t<std::is_same_v<Stored, Half>, float, Stored>;
  using Limits = std::numeric_limits<Value>;

  std::vector<Value> missing_;
  Value low_ = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  Value high_ = Limits::has_infinity ? Limits::infinity() : Limits::max();
  double scale_;
  double offset_;
};

}  // namespace ag::storage
