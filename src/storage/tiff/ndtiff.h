// Micro-Manager's NDTiff. Its pages are in the order in which they were taken, and the file NDTiff.index
// beside it says where each belongs.
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

// One for each stage position, or whatever else varies beside time, channel and z.
std::vector<Series> ndtiff_series(const std::shared_ptr<const File>& file);

// All the files of the data set.
std::vector<std::filesystem::path> ndtiff_parts(const File& file);

}  // namespace ag::storage::tiff
