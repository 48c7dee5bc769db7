#pragma once

#include "config/config.h"

namespace ag {

// Which axes of a level to halve, given its extent and the size of its voxels: those whose spacing is at most
// `tolerance` times the finest.
Extent coarsening_factor(const Extent& extent, const Spacing& sizes, double tolerance);

}  // namespace ag
