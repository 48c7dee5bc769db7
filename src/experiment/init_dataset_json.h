// The folders of nnU-Net, versions 1 and 2, and of the Medical Segmentation Decathlon.
#pragma once

#include "base/log.h"
#include "config/request.h"

namespace ag {

// For such a folder, its imagesTr or the dataset.json itself. Nothing for any other argument.
std::optional<std::filesystem::path> dataset_json_of(const std::filesystem::path& argument);

// Gives the keys that the user has not: the files, the channels, the classes and the regions. Refuses a
// description that cannot be right, and warns where it differs from the files.
void take_dataset_json(const std::filesystem::path& path, ConfigRequest& settings, const Log& log);

// A line for the config, on whether that has followed nnU-Net's splits_final.json. It may be empty.
std::string remark_on_folds(const std::filesystem::path& path, const ConfigRequest& settings);

}  // namespace ag
