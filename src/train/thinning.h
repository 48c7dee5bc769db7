// The part of a large validation set that stands for all of it while a run trains.
#pragma once

#include "model/model_grid.h"

namespace ag {

struct VolumePart {
  size_t volume;
  Box box;
};

// What validation computes of a surveyed volume on its file's grid: the box around its mask, or all of it if
// it is resampled.
Box computed_box(const Model& model, const Volume& volume);

// Parts of these surveyed volumes, in their order, with at most `most_voxels` in all. They depend on the data
// and the limit alone. They have every label if the limit allows, and come from several volumes even where
// one would fill it.
std::vector<VolumePart> choose_validation_parts(std::span<const Volume> volumes, int64_t most_voxels,
                                                const Model& model);

}  // namespace ag
