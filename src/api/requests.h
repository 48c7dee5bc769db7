// Checks what a caller has filled in, so that the code below can rely on it. Each function throws an
// InputError, or returns the request in the form that is run.
#pragma once

#include "predict/predict.h"

namespace ag {

anisogrid::TrainRequest checked(anisogrid::TrainRequest request);
anisogrid::EvaluateRequest checked(anisogrid::EvaluateRequest request);
PredictRequest checked(anisogrid::PredictRequest request);

}  // namespace ag
