#pragma once

#include <filesystem>

#include "engine/device.h"

namespace ag {

struct BenchRequest {
  std::filesystem::path config;
  std::vector<std::string> overrides;
  DeviceOptions device;
  Extent shape{100, 215, 40};
  int inputs = 4;
  int outputs = 4;
  double seconds = 1;  // for each of the timings
};

struct Timing {
  double median_ms;
  double least_ms;
  double most_ms;
  size_t runs;
};

struct BenchResult {
  std::string device;
  Element precision;
  std::string model;
  Timing forward;  // from the volume to the last layer's output
  Timing
      step;  // as `train` runs it: forward, loss and backward for each sample of a batch, and the optimiser
};

BenchResult bench(const BenchRequest& request);

}  // namespace ag
