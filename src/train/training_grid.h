// The grid that a run's network works on.
#pragma once

#include "model/model_grid.h"

namespace ag {

// Notes the spacing of the training volumes, and fills in model.spacing unless it is given. Returns false if
// the planner may still change that. `start` is the model of train.start_from, or null. `config` is a part of
// the draft that the model's config follows.
bool resolve_spacing(Model& model, ModelConfig& config, std::span<const Volume> train, const Model* start,
                     bool resumes);

// How many of these volumes' own voxels take as long to validate as so many of the model's grid.
int64_t voxels_on_file_grid(const Model& model, std::span<const Volume> volumes, int64_t voxels);

// Says which volumes are resampled, or that spacings differ if none is.
void remark_on_spacing(const Model& model, std::span<Volume* const> volumes,
                       std::vector<std::string>& remarks);

}  // namespace ag
