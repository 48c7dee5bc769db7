// The shape that a number of voxels is best spent on.
#pragma once

#include "planner/data_facts.h"

namespace ag {

// A box that holds a typical object with some of its surroundings, wherever in the object its centre is.
Extent room_for_object(const DataFacts& facts);

// The whole volume if that has at most `most` voxels. Otherwise a box of at least about `usual` voxels, as
// near to a cube in space as the volumes and their objects allow.
Extent patch_for(const DataFacts& facts, int64_t usual, int64_t most);

// A gcn sees whole volumes, as in a graph library, or else as much of them as a million voxels hold.
Extent gcn_patch(const DataFacts& facts);

}  // namespace ag
