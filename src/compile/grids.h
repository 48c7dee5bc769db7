// The grids that a network's tensors lie on.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

// Names a grid of a GridTable.
enum class GridId : size_t { finest };

template <class T>
struct PerGrid {
  T& operator[](GridId id) { return all[static_cast<size_t>(id)]; }
  const T& operator[](GridId id) const { return all[static_cast<size_t>(id)]; }
  const T& finest() const { return (*this)[GridId::finest]; }

  std::array<T, kMostGrids> all{};
};

// The most voxels that each grid of a plan may have.
using Capacity = PerGrid<int64_t>;

Capacity capacity_of(const PerGrid<Grid>& grids);
void raise_to(Capacity& capacity, const Capacity& other);

// Each level's whole grid, and the windows that trimming adds. A window covers the cells whose results count
// and a margin around them.
class GridTable {
 public:
  struct Entry {
    int level = 0;
    std::optional<Extent> margin;  // of a window, in voxels of its level
    GridId parent{};               // covers it, on its own level or the next finer one, and gives it its mask
  };

  // Takes the cell of each level.
  explicit GridTable(std::vector<Extent> cells);

  GridId whole(int level) const { return whole_.at(level); }
  GridId add_window(int level, const Extent& margin, GridId parent) { return add({level, margin, parent}); }
  const Entry& operator[](GridId id) const { return entries_[static_cast<size_t>(id)]; }

  // Whether a Sample has room for all of them.
  bool fits_a_sample() const { return entries_.size() <= kMostGrids; }

  // The voxels of the finest level in one voxel of a level.
  const Extent& cell(int level) const { return cells_.at(level); }
  const Extent& coarsest_cell() const { return cells_.back(); }

  // The voxels of its parent in one voxel of a grid.
  Extent factor(GridId id) const;

  // All grids, given the finest and the box of it whose results count. Of a batch, all planes count.
  PerGrid<Grid> lay_out(const Grid& finest, const Box& counted) const;

 private:
  GridId add(const Entry& entry);
  Grid whole_grid(int level, const Grid& finest, const Box& counted) const;

  std::vector<Extent> cells_;
  std::vector<GridId> whole_;
  std::vector<Entry> entries_;
};

}  // namespace ag
