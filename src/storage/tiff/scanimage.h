// ScanImage saves a page for each channel of each frame. Only its settings, which are lines of "name =
// value", say whether the frames are slices, time points or both.
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

bool is_scanimage(const File& file);

// Takes a series with a plane for each page of the file, orders those and sets its axes. Refuses frames that
// are not whole volumes.
void lay_out_scanimage(const File& file, Series& series);

}  // namespace ag::storage::tiff
