#pragma once

#include "model/model_file.h"

namespace ag {

// How `predict` would scale a volume in memory, for a caller that runs the network itself. The sample's input
// is (c, z, y, x), and its mask (z, y, x), as the model sees those axes.
Scaling scaling_of_sample(const Model& model, const anisogrid::Sample& sample);

}  // namespace ag
