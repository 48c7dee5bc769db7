// The description that tifffile gives the first page of each array: JSON with its shape, and perhaps its
// axes.
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

bool is_shaped(const std::string& description);
std::vector<Series> shaped_series(const std::shared_ptr<const File>& file);

// Of the file's first array.
Calibration shaped_calibration(const File& file);

}  // namespace ag::storage::tiff
