#pragma once

#include "base/files_in_use.h"
#include "predict/predict.h"

namespace ag {

// The models and data that a command reads.
FilesInUse inputs_of(const ModelRequest& request, std::span<const BatchFile> files);

// Sets the batch's outputs, FOLDER/STEM_predictions.EXT for each file, and their formats. Files that would
// share a name go to subfolders named after their own, and keep their extensions if they share a folder too.
// Refuses a name that is in use.
void name_outputs(const PredictRequest& request, const DataConfig& data, PredictedFiles& batch);

}  // namespace ag
