#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace ag {

// As NumPy's default: linear between the two nearest values, of which there must be one. Reorders them.
inline double percentile(std::vector<float>& values, double percent) {
  const double position = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return *below + (above - *below) * (position - std::floor(position));
}

}  // namespace ag
