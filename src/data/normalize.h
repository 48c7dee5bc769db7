#pragma once

#include "data/volume.h"

namespace ag {

// The count, mean and summed squared deviation of some values.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;

  double deviation() const { return std::sqrt(squares / std::max(count, 1.0)); }

  Moments& operator+=(const Moments& other);
};

// For each channel, over the values that are in the mask and not NaN.
std::vector<Moments> moments_of(const Volume& volume, const Channels& channels);

// The model sees (value - offset) / scale in each channel. Empty for no change.
struct Scaling {
  std::vector<double> offset;
  std::vector<double> scale;
};

// To mean 0 and variance 1 over all the volumes together.
Scaling standardising(std::span<const Volume> volumes, Channels Volume::*channels);

// How a model's inputs and targets are scaled.
struct Normalization {
  Normalize mode = Normalize::none;
  Scaling input;  // for Normalize::dataset; the other modes work from each volume alone
  Scaling target;

  void apply(Volume& volume) const;
};

}  // namespace ag
