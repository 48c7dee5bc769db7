#pragma once

#include "data/volume.h"

namespace ag {

// To mean 0 and variance 1 over all the surveyed volumes together.
Scaling standardising(std::span<const Volume> volumes, std::vector<Moments> Survey::*channels);

// How a model's inputs and targets are scaled.
struct Normalization {
  Normalize mode = Normalize::none;
  Scaling input;  // for Normalize::dataset; the other modes work from each volume alone
  Scaling target;

  // For the input of a surveyed volume. Percentiles take further passes over it.
  Scaling scaling_of(const Volume& volume) const;

  // What reading a volume with this survey and this scaling of its input takes. Most wide datasets lose
  // nothing that matters in float32, which is quicker.
  Precision precision_for(const Survey& survey, const Scaling& scaling) const;
};

}  // namespace ag
