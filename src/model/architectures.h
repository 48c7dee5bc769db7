#pragma once

#include "model/network.h"

namespace ag {

// The layers of a config's architecture, with their places among the parameters.
std::vector<Layer> layers_of(const ModelConfig& model, int inputs, int outputs);

}  // namespace ag
