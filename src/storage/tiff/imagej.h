// ImageJ's description: lines of "name=value".
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

inline bool is_imagej(std::string_view description) {
  return description.starts_with("ImageJ=") || description.starts_with("SCIFIO=");
}

Series imagej_series(const std::shared_ptr<const File>& file);

// Of one file by itself, whatever its description says of other pages.
Calibration imagej_calibration(const File& file);

// From ImageJ's names, wherever they stand.
Calibration calibration_of(const Properties& properties, const Resolution& resolution);

// For a hyperstack with these lengths along t, z and c. The sizes along y and x go into the resolution tags.
std::string imagej_description(const Shape& lengths, const Calibration& calibration,
                               std::optional<double> scale, bool is_compressed);

}  // namespace ag::storage::tiff
