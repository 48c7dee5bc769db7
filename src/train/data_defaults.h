// Fills in what a config leaves to the data. `start` is the model that the run fine-tunes, or null.
// `data` and `weights` are parts of the draft that the model's config follows.
#pragma once

#include "data/volume.h"
#include "model/model_file.h"

namespace ag {

// Sets the classes and the number of outputs from the labels that the surveys have found. The validation
// volumes count only if they were held out of the training data.
void resolve_labels(Model& model, DataConfig& data, std::span<const Volume> train,
                    std::span<const Volume> validation, const Model* start);

// Checks train.class_weights, or computes them if they are to be balanced. Adds each class's share of the
// voxels to `remarks`.
void resolve_class_weights(const Model& model, ClassWeights& weights, std::span<const Volume> train,
                           std::vector<std::string>& remarks);

}  // namespace ag
