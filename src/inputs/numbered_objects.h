#pragma once

#include "inputs/label_regions.h"

namespace ag {

// Whether each label but the background is one piece, and nothing tells one label's pieces from another's:
// then the numbers are arbitrary, and no model could learn them.
bool look_like_objects(std::span<const VolumeRegions> volumes, double background);

}  // namespace ag
