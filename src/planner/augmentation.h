// The planner's rules for augmentation, which must never change what a target means.
#pragma once

#include "planner/data_facts.h"

namespace ag {

struct Augmentation {
  std::vector<Augment> kinds;
  std::string reason;

  // For the keys of these names, if the kinds call for them.
  std::array<int, 3> rotation{};
  double zoom = 1;
  double warp_chance = 0;
  double warp_until = 1;
};

// For a run that sees each voxel so many times.
Augmentation augmentation_for(const Config& config, const DataFacts& facts, double passes);

}  // namespace ag
