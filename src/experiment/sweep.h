#pragma once

#include "experiment/sweep_ranking.h"

namespace ag {

struct SweepRequest {
  std::filesystem::path config;
  std::filesystem::path folder;
  std::vector<std::string> overrides;
  DeviceOptions device;
  bool overwrite = false;
};

// Does the runs that have not finished, and ranks all. Those that fail are in the ranking.
Ranking sweep(const SweepRequest& request, Context context);

}  // namespace ag
