#pragma once

#include "device/device.h"
#include "metrics/metrics.h"
#include "model/held_model.h"

namespace ag {

using anisogrid::TrainRequest;

// What the summary's scores are taken on, where validation during the run uses only a part of its data.
enum class FinalScores {
  on_part,
  on_all,  // as comparing runs needs
};

struct TrainSummary {
  std::filesystem::path model;
  int64_t steps = 0;
  int64_t saved_step = -1;  // whose weights the model has
  double loss = NAN;        // of the last step
  double seconds = 0;
  double voxels_per_second = 0;
  std::optional<Scores> validation;  // of the saved model
  std::shared_ptr<const HeldModel> trained;
};

TrainSummary train(const TrainRequest& request, const Context& context,
                   FinalScores final_scores = FinalScores::on_part);

}  // namespace ag
