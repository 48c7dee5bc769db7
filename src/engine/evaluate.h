#pragma once

#include "engine/metrics.h"
#include "engine/predictor.h"

namespace ag {

Evaluation evaluate(const ModelRequest& request);

}  // namespace ag
