#pragma once

#include "metrics/metrics.h"
#include "predict/predictor.h"

namespace ag {

struct EvaluateRequest : ModelRequest {
  std::filesystem::path table;   // optional: for the figures of each volume, as CSV
  std::filesystem::path report;  // optional: for a page that shows them
  bool overwrite = false;
};

struct EvaluatedFiles {
  std::vector<BatchFile> files;
  Evaluation evaluation;  // of those that have not failed
};

EvaluatedFiles evaluate(const EvaluateRequest& request);

}  // namespace ag
