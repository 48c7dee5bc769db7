#pragma once

#include "device/device.h"
#include "metrics/metrics.h"

namespace ag {

struct TrainRequest {
  std::filesystem::path config;
  std::filesystem::path folder;
  std::vector<std::string> overrides;
  DeviceOptions device;
  bool overwrite = false;
  bool resume = false;
  // Whether the summary's scores are on all validation data even where that is thinned, as comparing runs
  // needs.
  bool scores_all_validation = false;
};

struct TrainSummary {
  std::filesystem::path model;
  int64_t steps = 0;
  int64_t saved_step = -1;  // whose weights the model has
  double loss = NAN;        // of the last step
  double seconds = 0;
  double voxels_per_second = 0;
  std::optional<Scores> validation;  // of the saved model
};

TrainSummary train(const TrainRequest& request);

}  // namespace ag
