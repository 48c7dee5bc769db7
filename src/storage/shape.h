// Boxes of any number of dimensions.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace ag::storage {

using Shape = std::vector<int64_t>;

// "3x100x215", or "a scalar"
std::string describe(const Shape& shape);

inline int64_t value_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

// Of an array whose last dimension is fastest, and whose values lie `step` apart.
Shape dense_strides(const Shape& shape, int64_t step = 1);

struct Region {
  Shape start;
  Shape count;
};

// The blocks that a region touches, when they are laid from the origin on.
class BlockRange {
 public:
  BlockRange(const Region& region, Shape block);

  int64_t size() const { return value_count(counts_); }

  // Where a block starts, and the part of the region that lies in it.
  Shape origin(int64_t index) const;
  Region part(const Shape& origin) const;

 private:
  Region region_;
  Shape block_;
  Shape counts_;
};

}  // namespace ag::storage
