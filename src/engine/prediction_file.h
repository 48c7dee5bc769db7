#pragma once

#include "data/volume.h"

namespace ag {

// A model's answer for a whole volume, NaN outside the mask.
struct Predicted {
  std::vector<float> planes;   // (channel, z, y, x): probabilities, or values in the file's units
  std::vector<float> classes;  // to classify: indices into the model's classes
};

void save_predictions(const Predicted& predicted, const Volume& volume, std::span<const int64_t> classes,
                      const std::filesystem::path& path);

}  // namespace ag
