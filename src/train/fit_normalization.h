// Fits a model's normalisation to the surveyed volumes of a run.
#pragma once

#include "base/ranks.h"
#include "data/volume.h"
#include "model/model_file.h"

namespace ag {

// Sets model.normalization. `start` is the model that the run fine-tunes, and `resumed` that of the
// checkpoint that it resumes; either may be null.
void fit_normalization(Model& model, std::span<const Volume> train, std::span<const Volume> validation,
                       const Model* start, const Model* resumed, std::vector<std::string>& remarks);

// Gives each volume its scaling under that normalisation. All ranks call this together.
void scale_volumes(const Model& model, std::span<Volume* const> volumes, const Ranks& ranks,
                   std::vector<std::string>& remarks);

}  // namespace ag
