// The planes and rows of a forward pass that later layers need.
#pragma once

#include "kernels/api/operations.h"

namespace ag::math {

// What is left out holds anything, NaN too, and an absent tap still multiplies what lies at its flat offset
// by zero. At either end of y that is a row of another plane, so rows are left out only if both ends can be.
class Needed {
 public:
  AG_INLINE Needed(const Grid& grid, const std::array<int, 2>& margin)
      : plane_(grid.extent[1] * grid.extent[2]),
        end_(static_cast<int>(grid.padded_voxels())),
        row_end_(plane_) {
    const auto first = [&](int axis) { return grid.counted.origin[axis] - margin[axis]; };
    const auto end = [&](int axis) {
      return grid.counted.origin[axis] + grid.counted.extent[axis] + margin[axis];
    };
    if (margin[0] == kWholeGrid) return;
    if (!grid.periodic[0] && first(0) > 0) begin_ = first(0) * plane_;
    if (!grid.periodic[0] && end(0) < grid.extent[0]) end_ = end(0) * plane_;
    if (grid.periodic[1] || first(1) < 0 || end(1) > grid.extent[1]) return;
    row_begin_ = first(1) * grid.extent[2];
    row_end_ = end(1) * grid.extent[2];
  }

  // Whether any of these voxels is.
  AG_INLINE bool meets(int first, int count) const {
    if (first + count <= begin_ || first >= end_) return false;
    const int within = first % plane_;
    return within < row_end_ ? within + count > row_begin_ : within + count > plane_ + row_begin_;
  }

  AG_INLINE double voxels() const {
    return static_cast<double>(end_ - begin_) * (row_end_ - row_begin_) / plane_;
  }

 private:
  int plane_;
  int begin_ = 0;
  int end_;
  int row_begin_ = 0;
  int row_end_;
};

}  // namespace ag::math
