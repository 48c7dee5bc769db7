#pragma once

#include "engine/inputs.h"

namespace ag {

// FOLDER/STEM_predictions.h5 for each file. Files that share a stem go to subfolders named after their own,
// and keep their extensions if they share a folder too. Refuses a name that would replace an input.
std::vector<std::filesystem::path> name_outputs(std::span<const BatchFile> files,
                                                const std::filesystem::path& folder);

}  // namespace ag
