// A folder of numbered files that each hold one plane of a volume.
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

// `files` are the folder's TIFF files, in any order.
bool are_slices(const std::vector<std::filesystem::path>& files);

// Refuses gaps in the numbers, and files that do not fit the others.
Series series_of_slices(const std::filesystem::path& folder, const std::vector<std::filesystem::path>& files);

}  // namespace ag::storage::tiff
