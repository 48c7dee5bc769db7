// Signs that a label marks voxels that nobody labelled. None is proof, so each leads to a question.
#pragma once

#include "experiment/init_census.h"
#include "inputs/label_regions.h"

namespace ag {

struct Marker {
  double label;
  std::string sign;  // completes "the label 255 ..."
};

// By its value, by its share of the voxels, and by its shape and input. Each needs two labels beside it.
std::optional<Marker> marker_by_value(const Census& census);
std::optional<Marker> marker_by_share(const Census& census);
std::optional<Marker> marker_by_shape(const Census& census, std::span<const VolumeRegions> volumes);

}  // namespace ag
