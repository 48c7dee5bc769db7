// File names are often patients' ids, and a model is made to be handed on. So it holds none.
#pragma once

#include "config/config.h"

namespace ag {

// Drops the training files and the model that training started from. A dataset in a file that is named
// outright, or in a folder with a name of its own, becomes "{file}:/NAME". A pattern such as
// "{stem}_labels.h5" or "../labels/{case}" stays.
Config without_file_names(Config config);

// Gives the stored config of a model its "{file}" datasets back, if the model is still in its run's folder,
// beside the config.toml that it was trained with. `config` is `stored` with the user's overrides.
void recall_file_names(Config& config, const Config& stored, const std::filesystem::path& model);

// Refuses, with the --set that is needed, if a dataset that is to be read still lacks its file.
void require_file_names(const DataConfig& data, bool with_target);

}  // namespace ag
