// Signs that a few whole numbers are not simply classes. None is proof, so each leads to a question.
#pragma once

#include "experiment/init_census.h"
#include "experiment/init_regions.h"

namespace ag {

// A label that may mark voxels that nobody labelled.
struct Marker {
  double label;
  std::string sign;  // completes "the label 255 ..."
};

// By its value, by its share of the voxels, and by its shape and input. Each needs two labels beside it.
std::optional<Marker> marker_by_value(const Census& census);
std::optional<Marker> marker_by_share(const Census& census);
std::optional<Marker> marker_by_shape(const Census& census, std::span<const VolumeRegions> volumes);

// Whether each label but the background is one piece, and nothing tells one label's pieces from another's:
// then the numbers are arbitrary, and no model could learn them.
bool look_like_objects(std::span<const VolumeRegions> volumes, double background);

}  // namespace ag
