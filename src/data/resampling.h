// Takes a volume's blocks to the grid that a model works on, and the model's outputs back to the file's.
#pragma once

#include <functional>

#include "data/resampler.h"

namespace ag {

// Fills `block` with a box of the new grid. `read` gives boxes of the old one. It is asked for a piece at a
// time, so that the memory does not grow with the ratio.
void read_resampled(const Resampling& resampling, Head head, const Box& box, Block& block,
                    const std::function<void(const Box&, Block&)>& read);

// What that takes beside the block, at most, for each voxel of a box with so many channels.
size_t resampling_bytes(int inputs, int targets);

// A model's probabilities or values, for a box of the file's grid.
class OutputsOnFile {
 public:
  // Gives the outputs for a box of the model's grid, as (channel, z, y, x), with NaN outside the mask.
  using Compute = std::function<std::vector<float>(const Box&)>;

  // The boxes that `compute` is asked for: one, except at the seam of a periodic axis.
  static std::vector<Box> boxes_for(const Resampling& to_model, const Box& box);

  OutputsOnFile(const Resampling& to_model, const Box& box, int channels, const Compute& compute);

  // Of a part of the box, as (channel, z, y, x). Every voxel within the file's mask gets a value, and so may
  // some next to it.
  void fill(const Box& part, std::span<float> planes) const;

  // The likeliest class of each voxel of such a part. The planes are never held whole, since on a fine grid
  // they take far longer to store than the network does to compute them.
  void label(const Box& part, std::span<int16_t> labels) const;

 private:
  Resampler resampler_;
  int channels_;
  std::vector<float> planes_;   // on the model's grid, with 0 outside the mask
  std::vector<float> present_;  // that mask; empty if every voxel exists
};

// The index of each voxel's highest value, and the first of equal ones. `planes` is (channel, voxel).
void label_likeliest(std::span<const float> planes, std::span<int16_t> labels);

}  // namespace ag
