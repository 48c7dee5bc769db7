#pragma once

#include "engine/device.h"
#include "engine/metrics.h"
#include "engine/model_file.h"

namespace ag {

// The volumes of a run, read and prepared, and the untrained model that suits them.
struct TrainingSet {
  // Everything that the config leaves to the data is filled in, in model.config.
  TrainingSet(const Config& config, const Device& device);

  // For timing: one volume that needs no preparing.
  TrainingSet(Model untrained, Volume volume, size_t volume_bytes);

  Model model;
  std::vector<Volume> train;
  std::vector<Volume> validation;
  std::vector<VolumeSums> validation_sums;  // without their tallies
  size_t bytes = 0;
  std::vector<std::string> remarks;  // for the user, a line each

 private:
  void read(const Device& device);
  void choose_validation();
  void resolve_shapes(const Model* start);
  void weigh_classes();
};

}  // namespace ag
