// Which grid a model sees a volume on, given model.spacing.
#pragma once

#include "model/model_file.h"

namespace ag {

// All that decides it.
struct FileGrid {
  std::string name;
  Extent extent;
  std::optional<Spacing> stored_spacing;
  AxisFlags cut{};
};

FileGrid file_grid_of(const Volume& volume);

// Model::spacing_range, for a model whose spacing has been resolved.
std::vector<double> spacing_range_of(const Model& model, std::span<const Volume> train);

// From the file's grid to the model's, which may be the same. Refuses spacings that are so far apart that a
// unit must be wrong.
Resampling resampling_for(const Model& model, const FileGrid& grid);

// The volume with the extent and the spacing that the model sees, and with the places in its survey moved to
// that grid. Model::read() then takes boxes of that grid. The survey's counts stay those of the file.
Volume on_model_grid(const Model& model, Volume volume);

// Copies of the volumes, as the model sees them. Refuses if the spacing of one is too far from the model's.
std::vector<Volume> all_on_model_grid(const Model& model, std::span<const Volume> volumes);

// Lines for the user: which of these are resampled, and which have a doubtful spacing. `noun` is what one is.
std::vector<std::string> remarks_on_resampling(const Model& model, std::span<const FileGrid> grids,
                                               std::string_view noun);

}  // namespace ag
