// A quick look at the values of a data set of any size.
#pragma once

#include "data/volume.h"

namespace ag {

struct TargetSample {
  bool is_complete = true;  // else only some boxes of some volumes were read
  int64_t counted = 0;      // voxels with a target
  std::map<int64_t, double> label_counts;
  std::map<int64_t, std::string> label_places;  // where each label first occurs
  Moments values;                               // of all channels, for Head::linear
};

inline constexpr int64_t kQuickSampleValues = int64_t{1} << 25U;

// The volumes themselves if they have no more than `most_voxels`, and else boxes of about that many, evenly
// spread.
std::vector<Volume> parts_within(std::span<const Volume> volumes, int64_t most_voxels);

// A box of a volume with its target as the file has it, whether that is labels or a quantity.
struct StoredPiece {
  Box box;
  const Block& block;              // the input and the mask
  std::span<const double> target;  // (voxel, channel); NaN outside the mask
  int channels;
};

void for_each_piece(Volume volume, const DataConfig& data,
                    const std::function<void(const StoredPiece&)>& body);

// Reads the parts within `most_voxels`. The volumes must be opened for the same `head`.
TargetSample sample_targets(std::span<const Volume> volumes, Head head, int64_t most_voxels);

}  // namespace ag
