#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace ag {

// The count, mean, summed squared deviation and range of some values.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double low = INFINITY;
  double high = -INFINITY;

  double deviation() const { return std::sqrt(squares / std::max(count, 1.0)); }

  // Packed values miss zero by a little.
  bool is_never_negative() const { return low >= -1e-3 * deviation(); }
  bool is_positive() const { return is_never_negative() && mean > 0; }

  Moments& operator+=(const Moments& other);
};

Moments moments_of(std::span<const double> values);

}  // namespace ag
