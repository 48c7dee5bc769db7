// The counterpart of data/distribution.h in an ONNX graph, for one channel of one volume.
#pragma once

#include "export/lists.h"

namespace ag::exported {

struct Channel {
  Value values;  // of all voxels in order, and NaN outside the mask
  Value extent;  // z, y and x
  Moments all;
};

struct Distribution {
  Value contrast() const { return where(is_discrete, 0, bulk.deviation / noise); }

  Value is_discrete;
  Value is_undersampled;
  Value padding;  // a short list of values
  Range fences;
  Moments bulk;
  Value noise;
  Value quantiles;  // in float32
  Value sorted;     // the whole sample
};

// From the sample that ValueSample takes with this stride. `shares` is sampled_share() of each stretch.
Distribution distribution_of(const Channel& channel, const Value& stride, const Value& shares);

// For each value of the padding, whether it frames the volume.
Value is_border(const Channel& channel, const Distribution& volume);

// The range of Distribution::connected, and what coherent_ranges() makes of it.
Range connected_range(const Channel& channel, const Distribution& volume);
Range coherent_range(const Channel& channel, const Distribution& volume, const Range& connected);

}  // namespace ag::exported
