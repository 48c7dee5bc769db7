// The counterpart of RobustScaling::scaling_of() in an ONNX graph.
#pragma once

#include "data/robust.h"
#include "export/distribution.h"

namespace ag::exported {

// The values of the channel with this number, scaled and clipped.
Value robustly_scaled(const RobustScaling& model, const Value& number, const Channel& channel,
                      const Distribution& volume);

}  // namespace ag::exported
