#pragma once

#include "data/volume.h"

namespace ag {

// The span of the training volumes' intensities, as the model saw them.
struct Familiar {
  enum Bound { least_mean, most_mean, least_deviation, most_deviation, kBounds };

  // Widens the span to take in a prepared volume, and returns that volume's own values.
  Volume::Values include(const Volume& volume);

  // How a prepared volume lies far outside the span; empty if it does not.
  std::string objection(const Volume& volume) const;

  std::vector<double> bounds;  // (channel, Bound)
};

// How a file's spacing differs much from the training data's; empty if it does not. Where that was not given
// in micrometres, only the proportions are compared.
std::string spacing_objection(const Spacing& found, const Spacing& trained, bool same_units);

}  // namespace ag
