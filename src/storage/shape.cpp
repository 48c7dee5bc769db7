#include "storage/shape.h"

#include <fmt/ranges.h>

namespace ag::storage {

std::string describe(const Shape& shape) {
  return shape.empty() ? "a scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Shape dense_strides(const Shape& shape, int64_t step) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), step, std::multiplies<>());
  return strides;
}

BlockRange::BlockRange(const Region& region, Shape block) : region_(region), block_(std::move(block)) {
  for (size_t d = 0; d < block_.size(); ++d) {
    const int64_t last = region.start[d] + region.count[d] - 1;
    counts_.push_back(region.count[d] > 0 ? last / block_[d] - region.start[d] / block_[d] + 1 : 0);
  }
}

Shape BlockRange::origin(int64_t index) const {
  Shape origin(block_.size());
  for (size_t d = block_.size(); d-- > 0; index /= counts_[d]) {
    origin[d] = (region_.start[d] / block_[d] + index % counts_[d]) * block_[d];
  }
  return origin;
}

Region BlockRange::part(const Shape& origin) const {
  Region part = region_;
  for (size_t d = 0; d < block_.size(); ++d) {
    part.start[d] = std::max(origin[d], region_.start[d]);
    part.count[d] = std::min(origin[d] + block_[d], region_.start[d] + region_.count[d]) - part.start[d];
  }
  return part;
}

}  // namespace ag::storage
