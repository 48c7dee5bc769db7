// An array seen on another grid, whose axes are parallel to its own.
#pragma once

#include "storage/array_source.h"

namespace ag {

// One dimension of the view. Its index i shows the array's voxel that is nearest to `start + i * step` along
// the dimension `source`.
struct ViewedDimension {
  size_t source;
  int64_t length;
  double start = 0;
  double step = 1;
  storage::AxisTags::Tag tag;
};

// What the view shows beyond the array.
enum class Beyond { nearest, zero };

// `dimensions` has an entry for each of the array's, in the order of the view.
std::shared_ptr<const storage::ArraySource> regridded(std::shared_ptr<const storage::ArraySource> array,
                                                      std::vector<ViewedDimension> dimensions, Beyond beyond,
                                                      std::optional<storage::Affine> affine);

}  // namespace ag
