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

// Where a coarse voxel's first child lies in the fine grid.
AG_INLINE Extent first_child(const Grid& coarse, const Grid& fine, const Extent& factor,
                             const Extent& parent) {
  const auto child = [&](int axis) {
    return (parent[axis] + coarse.origin[axis]) * factor[axis] - fine.origin[axis];
  };
  return {child(0), child(1), child(2)};
}

// The index in the coarse grid of a fine voxel's parent. A factor is 1 or 2, so the shift divides by it.
AG_INLINE int64_t parent_of(const Grid& coarse, const Grid& fine, const Extent& factor, const Extent& child) {
  const auto parent = [&](int axis) {
    return ((child[axis] + fine.origin[axis]) >> (factor[axis] - 1)) - coarse.origin[axis];
  };
  return flat_index(coarse.extent, parent(0), parent(1), parent(2));
}

// Calls body(index in the fine grid) for each child of a coarse voxel.
template <class Body>
AG_INLINE void for_each_child(const Grid& coarse, const Grid& fine_grid, const Extent& factor,
                              const Extent& parent, const Body& body) {
  const Extent& fine = fine_grid.extent;
  const Extent first = first_child(coarse, fine_grid, factor, parent);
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
  term(op.share ? op.share[voxel] : 1.0F, parent_of(from, grid, op.factor, position));
}

// A transfer that folds moves a fine voxel's channels together, as one run.
template <class Epilogue>
AG_INLINE int run_length(const Transfer<Epilogue>& op) {
  return op.to_coarse ? op.input.channels : result_of(op.epilogue).channels;
}

inline constexpr int64_t kZeros = -1;

// The element of the input at which a run of the result's voxel starts, or kZeros. A fine voxel has one run.
template <class Epilogue>
AG_INLINE int64_t source_of_run(const Transfer<Epilogue>& op, const PlaneGrids& grids, const Extent& position,
                                int64_t voxel, int run) {
  const auto has_share = [&](int64_t child) { return !op.share || op.share[child] != 0; };
  // Each axis that is halved has a bit in a child's number.
  const Extent bits{op.factor[0] - 1, op.factor[1] - 1, op.factor[2] - 1};
  if (!op.to_coarse) {
    const auto bit = [&](int axis) { return (position[axis] + grids.grid.origin[axis]) & bits[axis]; };
    const int child = (((bit(0) << bits[1]) + bit(1)) << bits[2]) + bit(2);
    const int64_t parent = parent_of(grids.from, grids.grid, op.factor, position);
    return has_share(voxel) ? parent * op.input.pitch + child * run_length(op) : kZeros;
  }
  const Extent first = first_child(grids.grid, grids.from, op.factor, position);
  const Extent at{first[0] + (run >> (bits[1] + bits[2])), first[1] + ((run >> bits[2]) & bits[1]),
                  first[2] + (run & bits[2])};
  const Extent& fine = grids.from.extent;
  if (at[0] >= fine[0] || at[1] >= fine[1] || at[2] >= fine[2]) return kZeros;
  const int64_t child = flat_index(fine, at[0], at[1], at[2]);
  return has_share(child) ? child * op.input.pitch : kZeros;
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
