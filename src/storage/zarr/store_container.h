#pragma once

#include "storage/container.h"

namespace ag::storage::zarr {

// An OME image is one array, at its full resolution, and so is each of its label images.
std::unique_ptr<const Container> open_store(const std::filesystem::path& path);

// Those of a plate, a well or a conversion, if there are several.
std::vector<std::filesystem::path> images_in_store(const std::filesystem::path& path);

}  // namespace ag::storage::zarr
