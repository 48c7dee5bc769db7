// The compiled forward passes: one that yields predictions, and one that yields only a sample's scores.
#pragma once

#include "model/runtime.h"

namespace ag {

class Prediction {
 public:
  Prediction(Runtime& runtime, const Capacity& capacity, Head head);

  void run(const Sample& sample);

  // Of the last run, over its whole grid: one channel's probabilities or values.
  void read_channel(int channel, std::span<float> values) const;

 private:
  Runtime& runtime_;
  Tensor planes_;
  Program program_;
  int64_t voxels_ = 0;
};

// Sums over counted voxels, which add up over tiles and files. By head, they are:
//   softmax   the confusion matrix, (true class, predicted class)
//   sigmoid   one for each channel, (channel, truly present, predicted present)
//   linear    (channel, SumErrors::Sum), in standardised units
using Tallies = std::vector<double>;

void add_tallies(Tallies& sums, const Tallies& terms);

class Scoring {
 public:
  Scoring(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights);

  Tallies run(const Sample& sample);

 private:
  Runtime& runtime_;
  int64_t count_ = 0;
  uint64_t* confusion_ = nullptr;
  double* sums_ = nullptr;
  Program program_;
};

}  // namespace ag
