// The structures in a volume's labels.
#pragma once

#include "data/components.h"
#include "data/volume.h"

namespace ag {

// The connected components of each label but the background, corners included, in the order of their first
// voxels. A component's label is the value in the file or, for several labels at once, the channel; these
// come one channel after another. Unlabelled voxels belong to none, and a target of values has none. The
// volume is read a piece at a time, on the calling thread's share of the cores.
std::vector<Component> structures_of(const Volume& volume, const Config& config);

}  // namespace ag
