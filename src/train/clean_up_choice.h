// Chooses predict.clean_up at the end of a run. docs/training.md gives the method.
#pragma once

#include "train/training_set.h"
#include "train/validation_labels.h"

namespace ag {

// Whether the run chooses a clean-up or was given one. Its validations must then keep their labels.
bool scores_clean_up(const TrainingSet& set);

// About how long settle_clean_up() takes at most.
double clean_up_seconds(const TrainingSet& set);

// Gives `model`, the set's own, its clean-up unless it was given one, and says what that is and why. Returns
// the validation scores with it, if it drops anything. All ranks must call this together.
std::optional<Scores> settle_clean_up(Model& model, const TrainingSet& set, PredictedLabels predicted,
                                      const Context& context);

}  // namespace ag
