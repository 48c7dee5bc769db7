// The operations at the start of a plan, which take the current sample out of its volume.
#pragma once

#include "compile/plan.h"

namespace ag {

struct LoadedSample {
  Tensor input;
  Tensor target;  // absent if it has no channels
};

LoadedSample add_crop(Plan& plan, int target_channels);

// Through the sample's warp and change of intensity, where the config has those.
LoadedSample add_augmented_crop(Plan& plan, const TrainConfig& config, int target_channels);

}  // namespace ag
