#pragma once

#include "metrics/metrics.h"
#include "predict/predictor.h"

namespace ag {

using anisogrid::EvaluateRequest;

// Of one step of the rollouts, from all starts that have a truth so far ahead.
struct LeadScores {
  int64_t lead;                   // in time steps
  std::optional<double> seconds;  // if the model knows how long those are
  Scores scores;
};

struct EvaluatedFiles {
  std::vector<BatchFile> files;
  Evaluation evaluation;            // of those that have not failed
  std::vector<LeadScores> rollout;  // empty unless one was asked for
};

EvaluatedFiles evaluate(const EvaluateRequest& request, const Context& context);

}  // namespace ag
