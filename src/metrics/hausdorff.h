// The 95% Hausdorff distance, from surfaces that are gathered tile by tile.
#pragma once

#include <span>
#include <vector>

#include "config/config.h"

namespace ag {

// Up to 64 voxels of a row, from a multiple of 64 on.
struct SurfaceWord {
  int64_t row;  // z * height + y
  int first;
  uint64_t bits;
};

// The voxels of a set that have a face towards its outside or the volume's edge. A flat axis has no such
// faces.
using Surface = std::vector<SurfaceWord>;

// Adds the voxels of `tile` to surfaces[their label]. `labels` covers `box`, which reaches a voxel further.
// Negative labels and the background belong to no set.
void add_surfaces(std::span<const int16_t> labels, const Box& box, const Box& tile, const Extent& volume,
                  int background, std::span<Surface> surfaces);

// In the units of `spacing`: the larger of the 95th percentiles of the distances from each surface to the
// other. NaN if either is empty. It takes a plane's worth of memory for each thread.
double hausdorff_95(Surface first, Surface second, const Extent& volume, const Spacing& spacing);

}  // namespace ag
