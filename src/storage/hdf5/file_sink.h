#pragma once

#include <filesystem>

#include "storage/array_sink.h"

namespace ag::storage::hdf5 {

// A new file whose axes, spacing and coordinates are stored as xarray, ilastik and Fiji each look for them.
std::unique_ptr<ArraySink> create_sink(const std::filesystem::path& path, const Geometry& geometry);

}  // namespace ag::storage::hdf5
