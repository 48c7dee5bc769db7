// OME-TIFF, whose description is XML that may place its images' planes in any pages of several files.
#pragma once

#include "storage/tiff/series.h"

namespace ag::storage::tiff {

bool is_ome(std::string_view description);

// The images that have planes in this file.
std::vector<Series> ome_series(const std::shared_ptr<const File>& file);

// The files that those images lie in. This one's first page is all that it looks at.
std::vector<std::filesystem::path> ome_parts(const File& file);

// From the attributes of a Pixels element.
Calibration ome_calibration(const Properties& pixels);

// `order` is a DimensionOrder, and `lengths` are by the letters t, c, z, y and x.
std::string ome_description(const std::string& order, const std::map<char, int64_t>& lengths, Number number,
                            const Calibration& calibration);

}  // namespace ag::storage::tiff
