#pragma once

#include "predict/predict.h"

namespace ag {

// Fails each file whose output alone is clearly too large for the disk, and refuses if the rest together are.
// How well values compress is not known yet, so a shortage that compression may make up for is only a
// warning.
void check_disk_space(PredictedFiles& batch, const Model& model, const PredictRequest& request,
                      const Context& context);

}  // namespace ag
