#include "graph/coarsening.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ag {

void resolve_coarsening(ModelConfig& model, Extent extent, const std::optional<Spacing>& spacing) {
  if (model.architecture != Architecture::multigrid || !model.coarsening.empty()) return;
  constexpr int kShortAxis = 8;
  Spacing sizes = spacing.value_or(kUnitCubes);
  while (model.coarsening.size() + 1 < model.channels.size()) {
    const int longest = std::ranges::max(extent);
    const auto is_long = [&](int axis) {
      return extent[axis] > 1 && (extent[axis] >= kShortAxis || 2 * extent[axis] > longest);
    };
    double finest = INFINITY;
    for (int axis = 0; axis < 3; ++axis) {
      if (is_long(axis)) finest = std::min(finest, sizes[axis]);
    }
    // Up to a ratio of sqrt(2), halving an axis with the finest leaves the voxels nearer to cubes.
    Extent& factor = model.coarsening.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      factor[axis] = is_long(axis) && sizes[axis] <= std::numbers::sqrt2 * finest ? 2 : 1;
      extent[axis] = ceil_div(extent[axis], factor[axis]);
      sizes[axis] *= factor[axis];
    }
  }
}

}  // namespace ag
