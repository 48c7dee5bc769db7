// The grids on which the models of a batch see its files.
#pragma once

#include "inputs/inputs.h"

namespace ag {

// Finds the grid on which each model sees each pending file, and says which are resampled. Fails a file whose
// spacing is too far from a model's, and refuses if that leaves none.
void find_model_grids(std::span<const Model> models, std::span<BatchFile> files, const Log& log);

bool is_resampled(const FileShape& shape);

// The shape of a file on the grid of the model with this index that would take as long to read.
FileShape seen_by_model(const FileShape& shape, size_t model);

// A tile of the file's grid that covers about as much as this one of the model's, unless it would have too
// many voxels.
Extent file_tile_for(const Resampling& to_model, const Extent& tile, double most_voxels);

}  // namespace ag
