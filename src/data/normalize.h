#pragma once

#include "data/robust.h"

namespace ag {

// To mean 0 and variance 1 over all the surveyed volumes together.
Scaling standardising(std::span<const Volume> volumes, std::vector<Moments> Survey::*channels);

// How a model's inputs and targets are scaled.
struct Normalization {
  Normalize mode = Normalize::none;
  Scaling input;  // for Normalize::dataset
  RobustScaling robust;
  Scaling target;
  Scaling true_target;  // of the target in the file's units, if `target` is of its encoded values

  // What tells the size of the predictions.
  const Scaling& predicted() const { return true_target.scale.empty() ? target : true_target; }

  // For the input of a surveyed volume. Percentiles take further passes over it.
  Scaling scaling_of(const Volume& volume) const;

  // Asks a survey for what scaling_of() will need of it.
  void prepare(SurveyPlan& plan) const;

  // How a surveyed volume is on another scale than the model knows; empty if it is not.
  std::string objection(const Survey& survey) const;

  // Of all that decides the scalings.
  uint64_t add_to_digest(uint64_t digest) const;

  // What reading a volume with this survey and this scaling of its input takes. Most wide datasets lose
  // nothing that matters in float32, which is quicker.
  Precision precision_for(const Survey& survey, const Scaling& scaling) const;
};

}  // namespace ag
