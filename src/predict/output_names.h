#pragma once

#include "base/files_in_use.h"
#include "predict/predictor.h"

namespace ag {

// The models and data that a command reads.
FilesInUse inputs_of(const ModelRequest& request, std::span<const BatchFile> files);

// FOLDER/STEM_predictions.h5 for each file. Files that share a stem go to subfolders named after their own,
// and keep their extensions if they share a folder too. Refuses a name that is in use.
std::vector<std::filesystem::path> name_outputs(const ModelRequest& request, std::span<const BatchFile> files,
                                                const std::filesystem::path& folder);

}  // namespace ag
