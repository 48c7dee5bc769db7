// Where a sample's voxels come from.
#pragma once

#include "kernels/api/types.h"

namespace ag::math {

AG_INLINE int64_t flat_index(const Extent& extent, int z, int y, int x) {
  return (int64_t{z} * extent[1] + y) * extent[2] + x;
}

// Within a grid, whose indices fit 32 bits; division is far cheaper there.
AG_INLINE Extent position_of(const Extent& extent, int64_t voxel) {
  const auto index = static_cast<int>(voxel);
  const int row = index / extent[2];
  return {row / extent[1], row % extent[1], index % extent[2]};
}

AG_INLINE int64_t source_voxel(const Sample& sample, int z, int y, int x) {
  return flat_index(sample.volume.extent, sample.origin[0] + z, sample.origin[1] + y, sample.origin[2] + x);
}

AG_INLINE bool contains(const Box& box, int axis, int position) {
  return position >= box.origin[axis] && position < box.origin[axis] + box.extent[axis];
}

}  // namespace ag::math
