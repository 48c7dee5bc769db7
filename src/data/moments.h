#pragma once

#include "data/block.h"

namespace ag {

// For each channel, over the values that are in the block's mask and not NaN. The block is the part of a
// piece that starts at `origin`. No voxel of the rest exists, and leaving it out changes no bit.
std::vector<Moments> moments_of(const Block& block, const Channels& channels, const Extent& origin,
                                const Extent& piece);

// Where a channel has its lowest and its highest value.
struct Extremes {
  struct Voxel {
    double value;
    Extent position{};
  };

  Extremes& operator+=(const Extremes& other) {
    if (other.low.value < low.value) low = other.low;
    if (other.high.value > high.value) high = other.high;
    return *this;
  }

  Voxel low{INFINITY};
  Voxel high{-INFINITY};
};

// For each channel of a block that lies at `origin` and has these moments.
std::vector<Extremes> extremes_of(const Block& block, const Channels& channels,
                                  std::span<const Moments> moments, const Extent& origin);

// Adds element by element, to sums that may still be empty.
template <class T>
void add_each(std::vector<T>& sums, const std::vector<T>& terms) {
  sums.resize(std::max(sums.size(), terms.size()));
  for (size_t i = 0; i < terms.size(); ++i) sums[i] += terms[i];
}

}  // namespace ag
