#include "compile/grids.h"

namespace ag {
namespace {

// A periodic axis stays whole, since its far end is next to its near one.
Grid window_of(Grid grid, const Extent& margin) {
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.periodic[axis]) continue;
    int& first = grid.counted.origin[axis];
    const int end = std::min(first + grid.counted.extent[axis] + margin[axis], grid.extent[axis]);
    grid.origin[axis] = std::max(first - margin[axis], 0);
    grid.extent[axis] = end - grid.origin[axis];
    first -= grid.origin[axis];
  }
  return grid;
}

}  // namespace

Capacity capacity_of(const PerGrid<Grid>& grids) {
  Capacity capacity;
  std::ranges::transform(grids.all, capacity.all.begin(), [](const Grid& grid) { return grid.voxels(); });
  return capacity;
}

void raise_to(Capacity& capacity, const Capacity& other) {
  for (size_t i = 0; i < capacity.all.size(); ++i) capacity.all[i] = std::max(capacity.all[i], other.all[i]);
}

GridTable::GridTable(std::vector<Extent> cells) : cells_(std::move(cells)) {
  GridId finer = GridId::finest;
  for (int level = 0; level < std::ssize(cells_); ++level) {
    finer = whole_.emplace_back(add({.level = level, .parent = finer}));
  }
}

GridId GridTable::add(const Entry& entry) {
  entries_.push_back(entry);
  return GridId{entries_.size() - 1};
}

Extent GridTable::factor(GridId id) const {
  const Extent& own = cell((*this)[id].level);
  const Extent& parents = cell((*this)[(*this)[id].parent].level);
  return {own[0] / parents[0], own[1] / parents[1], own[2] / parents[2]};
}

Grid GridTable::whole_grid(int level, const Grid& finest, const Box& counted) const {
  Grid grid = finest;
  const Extent& own = cell(level);
  const Extent& coarsest = coarsest_cell();
  for (int axis = 0; axis < 3; ++axis) {
    grid.extent[axis] = ceil_div(finest.length(axis), own[axis]);
    const int end = round_up(counted.origin[axis] + counted.extent[axis], coarsest[axis]) / own[axis];
    grid.counted.origin[axis] = counted.origin[axis] / coarsest[axis] * coarsest[axis] / own[axis];
    grid.counted.extent[axis] = std::min(end, grid.extent[axis]) - grid.counted.origin[axis];
  }
  if (finest.batch > 1) {
    grid.counted.origin[0] = 0;
    grid.counted.extent[0] = grid.extent[0] *= finest.batch;
  }
  return grid;
}

PerGrid<Grid> GridTable::lay_out(const Grid& finest, const Box& counted) const {
  PerGrid<Grid> grids;
  std::ranges::transform(entries_, grids.all.begin(), [&](const Entry& entry) {
    return entry.margin ? window_of(grids[whole(entry.level)], *entry.margin)
                        : whole_grid(entry.level, finest, counted);
  });
  return grids;
}

}  // namespace ag
