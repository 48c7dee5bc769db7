#pragma once

#include "data/volume.h"

namespace ag {

// The span of the training volumes' intensities, as the model saw them.
struct IntensityRange {
  enum Bound { least_mean, most_mean, least_deviation, most_deviation, kBounds };

  // Widens the span to take in a surveyed and scaled volume, and returns that volume's own values.
  Volume::Values include(const Volume& volume);

  // How a volume lies far outside the span; empty if it does not.
  std::string objection(const Survey& survey, const Scaling& scaling) const;

  std::vector<double> bounds;    // (channel, Bound)
  std::vector<double> extremes;  // (channel, lowest and highest), before any clipping; format 1 has none
};

// How a file's spacing differs much from the training data's; empty if it does not. Where that was not given
// in micrometres, only the proportions are compared.
std::string spacing_objection(const Spacing& found, const Spacing& trained, bool same_units);

}  // namespace ag
