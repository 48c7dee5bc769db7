// The compiled forward passes: one that yields predictions, and one that yields only a sample's scores.
#pragma once

#include "model/runtime.h"

namespace ag {

class Prediction {
 public:
  Prediction(Runtime& runtime, int64_t capacity, Task task);

  void run(const Sample& sample);

  // Of the last run, over its whole grid: one channel's probabilities or values, and the likeliest classes.
  void read_channel(int channel, std::span<float> values) const;
  void read_classes(std::span<float> indices) const;

 private:
  Runtime& runtime_;
  Decode decode_;
  Program program_;
  int64_t voxels_ = 0;
};

// Sums over counted voxels. They add up over tiles and files.
struct Tallies {
  std::vector<uint64_t> confusion;  // to classify: (true class, predicted class)
  std::vector<double> errors;       // to regress: (channel, SumErrors::Sum), in standardised units

  Tallies& operator+=(const Tallies& other);
};

class Scoring {
 public:
  Scoring(Runtime& runtime, int64_t capacity, Task task, const Tensor& weights);

  Tallies run(const Sample& sample);

 private:
  Runtime& runtime_;
  uint64_t* confusion_ = nullptr;
  double* errors_ = nullptr;
  Program program_;
};

}  // namespace ag
