// Between a level and the next coarser one. Cells are counted from the sample's origin. With factors of 1,
// these copy a part of a grid.
#pragma once

#include "kernels/api/operations.h"
#include "kernels/math/crop.h"

namespace ag::math {

// In a batch, each sample's cells start at its own first plane. This shifts and cuts the fine grid along z so
// that, for the sample that holds plane `z` of `own`, the sums below need not know of batches.
AG_INLINE void align_to_sample(const Grid& own, int z, const Grid& coarse, const Extent& factor, Grid& fine) {
  if (own.batch == 1) return;
  const int sample = z / own.length(0);
  const int planes = fine.length(0);
  fine.origin[0] = sample * (coarse.length(0) * factor[0] - planes);
  fine.extent[0] = (sample + 1) * planes;
}

// A transfer's grids, as one plane of its result sees them.
struct PlaneGrids {
  template <class Epilogue>
  AG_INLINE PlaneGrids(const Transfer<Epilogue>& op, const Grid& result, const Grid& source, int z)
      : grid(result), from(source) {
    if (op.to_coarse) {
      align_to_sample(result, z, result, op.factor, from);
    } else {
      align_to_sample(result, z, source, op.factor, grid);
    }
  }

  Grid grid;
  Grid from;
};

// Calls body(index in the fine grid) for each child of a coarse voxel.
template <class Body>
AG_INLINE void for_each_child(const Grid& coarse, const Grid& fine_grid, const Extent& factor,
                              const Extent& parent, const Body& body) {
  const Extent& fine = fine_grid.extent;
  const auto child = [&](int axis) {
    return (parent[axis] + coarse.origin[axis]) * factor[axis] - fine_grid.origin[axis];
  };
  const Extent first{child(0), child(1), child(2)};
  const auto has_second = [&](int axis) { return factor[axis] == 2 && first[axis] + 1 < fine[axis]; };
  const int64_t corner = flat_index(fine, first[0], first[1], first[2]);
  for (int z = 0; z <= (has_second(0) ? 1 : 0); ++z) {
    for (int y = 0; y <= (has_second(1) ? 1 : 0); ++y) {
      const int64_t row = corner + flat_index(fine, z, y, 0);
      body(row);
      if (has_second(2)) body(row + 1);
    }
  }
}

// Calls term(factor, source voxel) for each term of a transfer's result at `position`, whose index is
// `voxel`.
template <class Epilogue, class Term>
AG_INLINE void for_each_term(const Transfer<Epilogue>& op, const PlaneGrids& grids, const Extent& position,
                             int64_t voxel, const Term& term) {
  const Grid& grid = grids.grid;
  const Grid& from = grids.from;
  if (op.to_coarse) {
    for_each_child(grid, from, op.factor, position,
                   [&](int64_t child) { term(op.share ? op.share[child] : 1.0F, child); });
    return;
  }
  // A factor is 1 or 2, so the shift divides by it.
  const auto parent = [&](int axis) {
    return ((position[axis] + grid.origin[axis]) >> (op.factor[axis] - 1)) - from.origin[axis];
  };
  term(op.share ? op.share[voxel] : 1.0F, flat_index(from.extent, parent(0), parent(1), parent(2)));
}

template <class Epilogue, class Term>
AG_INLINE void for_each_term(const Transfer<Epilogue>& op, const Grid& grid, const Grid& from,
                             const Extent& position, int64_t voxel, const Term& term) {
  for_each_term(op, PlaneGrids(op, grid, from, position[0]), position, voxel, term);
}

AG_INLINE void coarsen(const Coarsen& op, const Grid& fine, const Extent& position, int64_t voxel) {
  const auto exists = [&](int64_t child) { return !fine.masked || op.fine_mask[child] != 0; };
  float count = 0;
  for_each_child(*op.grid, fine, op.factor, position,
                 [&](int64_t child) { count += exists(child) ? 1.0F : 0.0F; });
  op.mask[voxel] = count > 0 ? 1 : 0;
  if (!op.share) return;
  const float share = count > 0 ? 1 / count : 0;
  for_each_child(*op.grid, fine, op.factor, position,
                 [&](int64_t child) { op.share[child] = exists(child) ? share : 0; });
}

template <class Io>
AG_INLINE void at_voxel(const Coarsen& op, const Extent& position, int64_t voxel, const Io& /*io*/) {
  if (op.grid->batch == 1) return coarsen(op, *op.fine, position, voxel);
  Grid fine = *op.fine;
  align_to_sample(*op.grid, position[0], *op.grid, op.factor, fine);
  coarsen(op, fine, position, voxel);
}

template <class Io>
AG_INLINE void at_padding(const Coarsen& /*op*/, int64_t /*voxel*/, const Io& /*io*/) {}

AG_INLINE bool is_idle(const Coarsen& op) { return !op.share && !op.fine->masked; }

}  // namespace ag::math
