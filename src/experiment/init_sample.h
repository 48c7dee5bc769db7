// A quick look at the values of a data set of any size.
#pragma once

#include "data/volume.h"

namespace ag {

struct TargetSample {
  bool is_complete = true;  // else only some boxes of some volumes were read
  int64_t counted = 0;      // voxels with a target
  std::map<int64_t, double> label_counts;
  Moments values;  // of all channels, for Head::linear
};

inline constexpr int64_t kQuickSampleValues = int64_t{1} << 25U;

// Reads about `most_voxels`, evenly spread. The volumes must be opened for the same `head`.
TargetSample sample_targets(std::span<const Volume> volumes, Head head, int64_t most_voxels);

}  // namespace ag
