#include "data/box_index.h"

namespace ag {

BoxIndex::BoxIndex(std::vector<Box> boxes) : boxes_(std::move(boxes)) {
  for (const Box& box : boxes_) {
    for (int axis = 0; axis < 3; ++axis) cell_[axis] = std::max(cell_[axis], box.extent[axis]);
  }
  for (size_t i = 0; i < boxes_.size(); ++i) {
    const auto [z, y, x] = boxes_[i].origin;
    cells_[{z / cell_[0], y / cell_[1], x / cell_[2]}].push_back(i);
  }
}

std::vector<size_t> BoxIndex::meeting(const Box& box) const {
  const auto first = [&](int axis) { return box.origin[axis] / cell_[axis] - 1; };
  const auto last = [&](int axis) { return (box.origin[axis] + box.extent[axis] - 1) / cell_[axis]; };
  std::vector<size_t> found;
  for (int z = first(0); z <= last(0); ++z) {
    for (int y = first(1); y <= last(1); ++y) {
      const auto end = cells_.upper_bound({z, y, last(2)});
      for (auto cell = cells_.lower_bound({z, y, first(2)}); cell != end; ++cell) {
        std::ranges::copy_if(cell->second, std::back_inserter(found),
                             [&](size_t i) { return voxel_count(common_part(boxes_[i], box).extent) > 0; });
      }
    }
  }
  return found;
}

}  // namespace ag
