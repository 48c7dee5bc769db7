// Whether a positive target is better learnt as its logarithm.
#pragma once

#include "data/volume.h"

namespace ag {

// The 1st and the 99th percentile of the channel that spans the most.
struct DecadeSpan {
  double low = 0;
  double high = 0;
};

// Nothing unless at least half of the target's channels span decades. All of its values must be positive.
std::optional<DecadeSpan> span_of_decades(std::span<const Volume> volumes, const DataConfig& data,
                                          int64_t most_voxels);

}  // namespace ag
