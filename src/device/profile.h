// A command's profile as users read it.
#pragma once

#include <cmath>

#include "base/profiler.h"
#include "device/device.h"

namespace ag {

struct ProfileRow {
  std::string phase;
  std::string kernel;  // empty for the phase's time outside any kernel
  double seconds = 0;  // its share of the wall time
  double calls = NAN;
  double flops_per_second = NAN;  // as if it had the whole device
  double bytes_per_second = NAN;
};

// The most that a device can do in a second.
struct Roofs {
  double flops = 0;  // of fp32
  double bytes = 0;
};

// Takes a moment.
Roofs measure_roofs(Backend& backend);

struct ProfileTable {
  std::vector<ProfileRow> rows;  // which add up to the wall time
  double wall_seconds = 0;
  Roofs roofs;
};

// Also measures the device's roofs.
ProfileTable tabulate(const Profile& profile, const Device& device);

}  // namespace ag
