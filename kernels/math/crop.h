// Where a sample's voxels come from.
#pragma once

#include <algorithm>

#include "kernels/api/types.h"

namespace ag::math {

AG_INLINE int source_position(const Sample& sample, int axis, int position) {
  const int length = sample.volume.extent[axis];
  const int wrapped = (sample.origin[axis] + position) % length;
  return wrapped < 0 ? wrapped + length : wrapped;
}

AG_INLINE int64_t flat_index(const Extent& extent, int z, int y, int x) {
  return (int64_t{z} * extent[1] + y) * extent[2] + x;
}

// Within a grid, whose indices fit 32 bits; division is far cheaper there.
AG_INLINE Extent position_of(const Extent& extent, int64_t voxel) {
  const auto index = static_cast<int>(voxel);
  const int row = index / extent[2];
  return {row / extent[1], row % extent[1], index % extent[2]};
}

// To the next voxel.
AG_INLINE void step_position(const Extent& extent, Extent& position) {
  if (++position[2] < extent[2]) return;
  position[2] = 0;
  if (++position[1] < extent[1]) return;
  position[1] = 0;
  ++position[0];
}

AG_INLINE int64_t source_voxel(const Sample& sample, int z, int y, int x) {
  return flat_index(sample.volume.extent, source_position(sample, 0, z), source_position(sample, 1, y),
                    source_position(sample, 2, x));
}

// Calls body(first source voxel, x, count) for each stretch of a row that is contiguous in the volume.
template <class Body>
void for_each_run(const Sample& sample, int z, int y, const Body& body) {
  for (int x = 0; x < sample.grid().extent[2];) {
    const int count =
        std::min(sample.grid().extent[2] - x, sample.volume.extent[2] - source_position(sample, 2, x));
    body(source_voxel(sample, z, y, x), x, count);
    x += count;
  }
}

AG_INLINE bool contains(const Box& box, int axis, int position) {
  return position >= box.origin[axis] && position < box.origin[axis] + box.extent[axis];
}

}  // namespace ag::math
