#pragma once

#include <filesystem>

namespace ag::storage::hdf5 {

// Has HDF5 look for filters in this folder first, if it exists. Unlike HDF5_PLUGIN_PATH, this leaves other
// copies of HDF5 in the process alone.
void add_plugin_folder(const std::filesystem::path& folder);

}  // namespace ag::storage::hdf5
