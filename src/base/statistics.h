#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ag {

// Where a percentile lies among `count` sorted values, as NumPy's default has it: linear between two of them.
struct PercentilePlace {
  PercentilePlace(int64_t count, double percent)
      : position(percent / 100 * static_cast<double>(count - 1)),
        below(static_cast<int64_t>(position)),
        above(std::min(below + 1, count - 1)) {}

  double between(double low, double high) const {
    return low + (high - low) * (position - static_cast<double>(below));
  }

  double position;
  int64_t below;
  int64_t above;
};

// Of an even number of values, it is the upper of the two in the middle. Of none, it is 0.
inline double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace ag
