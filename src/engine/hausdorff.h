#pragma once

#include <vector>

#include "config/config.h"

namespace ag {

// The 95% Hausdorff distance between two sets of voxels, in the units of `spacing`: the larger of the 95th
// percentiles of the distances from each set's surface to the other's. NaN if either is empty.
// `sets` has bit 0 for the voxels of the first, and bit 1 for those of the second.
double hausdorff_95(const std::vector<uint8_t>& sets, const Extent& extent, const Spacing& spacing);

}  // namespace ag
