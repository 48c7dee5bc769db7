#pragma once

#include <filesystem>

#include "device/profile.h"
#include "train/tune.h"

namespace ag {

struct BenchRequest {
  std::filesystem::path config;
  std::vector<std::string> overrides;
  DeviceOptions device;
  Extent shape{100, 215, 40};
  int inputs = 4;
  int outputs = 4;
  bool masked = false;
  bool tunes = false;
  bool measures_roofs = false;
  double seconds = 1;  // for each of the timings
};

// Apart from the first call, all are of the steady state.
struct Timing {
  double first_ms;
  double median_ms;
  double mean_ms;
  double least_ms;
  double most_ms;
  size_t runs;
};

struct BenchResult {
  std::string device;
  Element precision;
  std::string model;
  int64_t voxels = 0;      // within the mask
  double planning_ms = 0;  // both plans, with a GPU's check against the CPU
  Timing forward;          // from the volume to the last layer's output
  Timing step;  // as `train` runs it: forward, loss and backward for each sample, and the optimiser
  std::optional<Roofs> roofs;
  std::optional<Tuning> tuning;
};

// The config's model for such a grid, with initial weights.
Model untrained_model(const BenchRequest& request, const Log& log);

BenchResult bench(const BenchRequest& request, const Context& context);

}  // namespace ag
