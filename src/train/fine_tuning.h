// What a run takes over from the model that it starts from.
#pragma once

#include "config/request.h"
#include "model/model_file.h"

namespace ag {

// Closes the keys that shape the network, as far as that can make it the start model's.
void take_network(ConfigRequest& request, const Model& start);
void take_classes(DataConfig& data, const Model& start, std::span<const int64_t> labels);

// Weights mean something only with the scaling that they were trained under.
void take_scalings(Model& model, const Model& start);

// Refuses layers of other shapes, but a last layer for other outputs starts afresh. Returns a line for the
// user.
std::string check_start(const Model& model, const Model& start);

// Once that has passed, and both have their parameters.
void take_weights(Model& model, const Model& start);

}  // namespace ag
