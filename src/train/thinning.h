// The part of a large validation set that stands for all of it while a run trains.
#pragma once

#include "data/volume.h"

namespace ag {

struct VolumePart {
  size_t volume;
  Box box;
};

// Parts of these surveyed volumes, in their order, with at most `most_voxels` in all. They depend on the data
// and the limit alone. They have every label if the limit allows, and come from several volumes even where
// one would fill it.
std::vector<VolumePart> choose_validation_parts(std::span<const Volume> volumes, int64_t most_voxels,
                                                const Config& config);

}  // namespace ag
