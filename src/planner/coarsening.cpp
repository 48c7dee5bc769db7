#include "planner/coarsening.h"

#include <algorithm>
#include <cmath>

namespace ag {

Extent coarsening_factor(const Extent& extent, const Spacing& sizes, double tolerance) {
  constexpr int kShortAxis = 8;
  const int longest = std::ranges::max(extent);
  const auto is_long = [&](int axis) {
    return extent[axis] > 1 && (extent[axis] >= kShortAxis || 2 * extent[axis] > longest);
  };
  double finest = INFINITY;
  for (int axis = 0; axis < 3; ++axis) {
    if (is_long(axis)) finest = std::min(finest, sizes[axis]);
  }
  Extent factor{};
  for (int axis = 0; axis < 3; ++axis)
    factor[axis] = is_long(axis) && sizes[axis] <= tolerance * finest ? 2 : 1;
  return factor;
}

}  // namespace ag
