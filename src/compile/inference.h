// The compiled forward passes: one that yields predictions, and one that yields only a sample's scores.
#pragma once

#include "compile/runtime.h"

namespace ag {

class Prediction {
 public:
  struct Form {
    Head head;
    bool planes = true;            // probabilities or values
    bool labels = false;           // the likeliest class's index
    bool trimmed = false;          // worth it where the counted box is less than the grid
    bool may_skip_planes = false;  // in a run that wants only the labels

    bool operator==(const Form&) const = default;
  };

  // The last part of a cut network takes `coarse` as its second input. The weights are the runtime's, unless
  // others are given.
  Prediction(Runtime& runtime, const Capacity& capacity, const Form& form, const Tensor& coarse = {},
             const Tensor& weights = {});

  // Returns the part of the sample's grid that the results cover. It includes the counted box.
  Box run(const Sample& sample, bool skips_planes = false);

  // Results of the last run, for the host to read until the next call.
  std::span<const float> plane(int channel) {
    return fetch(planes_.floats() + channel * padded_count(voxels_));
  }
  std::span<const float> labels() { return fetch(labels_.floats()); }

 private:
  std::span<const float> fetch(const float* values);

  Runtime& runtime_;
  Tensor planes_;
  Tensor labels_;
  Program network_;
  Program decode_;
  Program decode_labels_;
  GridId last_grid_{};
  int64_t voxels_ = 0;
  std::vector<float> downloaded_;
};

// Sums over counted voxels, which add up over tiles and files. By head, they are:
//   softmax   the confusion matrix, (true class, predicted class)
//   sigmoid   one for each channel, (channel, truly present, predicted present)
//   linear    (channel, SumErrors::Sum), in standardised units
using Tallies = std::vector<double>;

int64_t tally_count(Head head, int outputs);

class Scoring {
 public:
  // `coarse` is as for a Prediction.
  Scoring(Runtime& runtime, const Capacity& capacity, Head head, const Tensor& weights,
          const Tensor& coarse = {});

  Tallies run(const Sample& sample);

  // With a softmax head: the likeliest class of each voxel of the last sample, until another program runs.
  std::span<const float> labels();

 private:
  Runtime& runtime_;
  int64_t count_;
  uint64_t* confusion_ = nullptr;
  double* sums_ = nullptr;
  Tensor labels_;
  Program program_;
  int64_t voxels_ = 0;
  std::vector<float> downloaded_;
};

}  // namespace ag
