#pragma once

#include "model/model_file.h"

namespace ag {

// The mean number of voxels of each class in the patches that the model's config will draw from these
// volumes, which are on its grid.
std::vector<double> dice_prior_of(const Model& model, std::span<const Volume> volumes);

}  // namespace ag
