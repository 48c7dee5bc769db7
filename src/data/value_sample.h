#pragma once

#include <tuple>

#include "data/block.h"

namespace ag {

// The values of one voxel from each stretch of `stride` voxels of a volume, and of the voxel after it. Places
// follow from the volume's extent alone, so the sample is the same in whatever pieces the volume is read.
class ValueSample {
 public:
  // Each list has an entry for each stretch, which is NaN where there is no value.
  struct Channel {
    std::vector<double> values;
    std::vector<double> next_values;
    std::vector<double> corners;  // but these are of the volume's eight corners, as far as they have values
  };

  ValueSample() = default;

  // Of a box of the volume. Stretches run backwards along the mirrored axes.
  ValueSample(const Extent& volume, const AxisFlags& mirrored, int64_t stride, const Box& box,
              const Block& block);

  static auto fields(auto& self) { return std::tie(self.inputs_, self.width_, self.slots_, self.values_); }

  ValueSample& operator+=(const ValueSample& other);

  Channel input(int channel) const { return column(channel); }

  // Quantities, or labels as the file has them.
  Channel target(int channel) const { return column(inputs_ + channel); }

 private:
  Channel column(int index) const;

  int inputs_ = 0;
  int width_ = 0;
  std::vector<int64_t> slots_;  // twice the stretch's number, plus 1 for the voxel after; -1 for a corner
  std::vector<double> values_;  // (slot, inputs and then targets)
};

}  // namespace ag
