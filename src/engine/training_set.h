#pragma once

#include "engine/device.h"
#include "engine/model_file.h"

namespace ag {

// The volumes of a run, read and prepared, and the untrained model that suits them.
struct TrainingSet {
  // Everything that the config leaves to the data is filled in, in model.config.
  TrainingSet(const Config& config, const Device& device);

  Model model;
  std::vector<Volume> train;
  std::vector<Volume> validation;
  size_t bytes = 0;
};

}  // namespace ag
