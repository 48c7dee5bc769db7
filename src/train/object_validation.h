// Scores the objects that a model finds in its validation volumes.
#pragma once

#include "base/context.h"
#include "train/validation_labels.h"

namespace ag {

// About how long add_object_scores() takes, if the model finds objects.
double object_scoring_seconds(const Model& model, std::span<const Volume> volumes);

// Adds the objects' figures to the scores of the validation that kept these labels, or else says why it
// cannot. All ranks must call this together.
void add_object_scores(Scores& scores, const Model& model, std::span<const Volume> volumes,
                       const PredictedLabels& predicted, const Context& context);

}  // namespace ag
