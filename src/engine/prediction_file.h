#pragma once

#include "engine/predictor.h"

namespace ag {

// The predictions for one file.
struct Predicted {
  Planes planes;   // of one volume after another
  int frames = 0;  // 0 if the input has no t axis
  Extent extent{};
  std::optional<Spacing> spacing;  // in micrometres
};

void save_predictions(const Predicted& predicted, const Model& model, const std::filesystem::path& path);

}  // namespace ag
