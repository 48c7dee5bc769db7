#include "eager/geometry_cache.h"

#include <algorithm>

namespace ag::eager {

GridGeometry& GeometryCache::of(const Grid& grid, const uint8_t* mask) {
  const uint8_t* mask_end = mask ? mask + grid.voxels() : nullptr;
  const auto found = std::ranges::find_if(by_use_, [&](const Entry& entry) {
    return entry.grid.extent == grid.extent && entry.grid.batch == grid.batch &&
           entry.grid.periodic == grid.periodic &&
           std::equal(mask, mask_end, entry.mask.begin(), entry.mask.end());
  });
  if (found != by_use_.end()) {
    by_use_.splice(by_use_.begin(), by_use_, found);
  } else {
    // There is room for every level of a V-cycle.
    if (by_use_.size() == kMostLevels) by_use_.pop_back();
    by_use_.push_front({grid, std::vector<uint8_t>(mask, mask_end)});
  }
  return by_use_.front().arrays;
}

}  // namespace ag::eager
