#pragma once

#include "data/block.h"

namespace ag {

// The count, mean, summed squared deviation and range of some values.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double low = INFINITY;
  double high = -INFINITY;

  double deviation() const { return std::sqrt(squares / std::max(count, 1.0)); }

  Moments& operator+=(const Moments& other);
};

Moments moments_of(std::span<const double> values);

// For each channel, over the values that are in the block's mask and not NaN.
std::vector<Moments> moments_of(const Block& block, const Channels& channels);

// Adds element by element, to sums that may still be empty.
template <class T>
void add_each(std::vector<T>& sums, const std::vector<T>& terms) {
  sums.resize(std::max(sums.size(), terms.size()));
  for (size_t i = 0; i < terms.size(); ++i) sums[i] += terms[i];
}

}  // namespace ag
