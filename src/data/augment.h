// Draws the random changes that train.augment names. docs/training.md gives their sizes and chances.
#pragma once

#include "base/random.h"
#include "data/volume.h"

namespace ag {

// Slices that are over this many times thicker than the finest spacing have little in common with their
// neighbours.
inline constexpr double kThickSlices = 3;

inline constexpr std::array kUsualRotation{15, 15, 15};

// Among the axes that are longer than one voxel.
double finest_spacing(const Extent& extent, const Spacing& spacing);

// What a training sample is made of.
struct Patch {
  Box source;  // in the volume
  Grid grid;
  Warp warp;
  Intensity intensity;
};

// `grid` is the box's own, and `periodic` says which axes the model wraps.
Patch augmented(const Volume& volume, const Box& box, const Grid& grid, const std::array<bool, 3>& periodic,
                const TrainConfig& config, bool may_warp, Random& random);

// The extents that the grid of a patch made from such a box may have.
std::vector<Extent> turned_grids(Extent box, const TrainConfig& config);

// No patch made from a box of this extent has a larger source.
Extent largest_source(const Volume& volume, const Extent& box, const TrainConfig& config);

// Whether `turn` swaps these two axes of such a volume.
bool can_turn(const Extent& extent, const Spacing& spacing, const AxisFlags& periodic, int a, int b);

}  // namespace ag
