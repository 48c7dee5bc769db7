#pragma once

#include "metrics/metrics.h"
#include "predict/predictor.h"

namespace ag {

using anisogrid::EvaluateRequest;

struct EvaluatedFiles {
  std::vector<BatchFile> files;
  Evaluation evaluation;  // of those that have not failed
};

EvaluatedFiles evaluate(const EvaluateRequest& request, const Context& context);

}  // namespace ag
