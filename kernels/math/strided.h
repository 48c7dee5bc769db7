// Where the voxels of another program's array are.
#pragma once

#include "kernels/api/operations.h"
#include "kernels/math/crop.h"

namespace ag::math {

// Of the first channel at a position of the grid, whose samples are stacked along z.
AG_INLINE int64_t offset_in(const StridedArray& array, const Grid& grid, const Extent& position) {
  const int planes = grid.length(0);
  return position[0] / planes * array.sample_stride + position[0] % planes * array.strides[0] +
         position[1] * array.strides[1] + position[2] * array.strides[2];
}

// Whether each element is where a tensor of the grid has it. The stride of an axis of length 1 means nothing.
inline bool has_tensor_strides(const StridedArray& array, const Grid& grid) {
  if (array.channels > 1 && array.channel_stride != 1) return false;
  int64_t stride = pitch_of(array.channels);
  for (int axis = 2; axis >= 0; --axis) {
    if (grid.length(axis) > 1 && array.strides[axis] != stride) return false;
    stride *= grid.length(axis);
  }
  return grid.batch == 1 || array.sample_stride == stride;
}

}  // namespace ag::math
