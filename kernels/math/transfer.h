// Between a level and the next coarser one. Cells are counted from the grid's origin.
#pragma once

#include "kernels/api/operations.h"
#include "kernels/math/crop.h"

namespace ag::math {

// A factor is 1 or 2, so this divides by it.
AG_INLINE int parent_position(int position, int factor) { return position >> (factor - 1); }

// Calls body(index in the fine grid) for each child of a coarse voxel.
template <class Body>
AG_INLINE void for_each_child(const Extent& fine, const Extent& factor, const Extent& parent,
                              const Body& body) {
  const Extent first{parent[0] * factor[0], parent[1] * factor[1], parent[2] * factor[2]};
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
template <class Tail, class Term>
AG_INLINE void for_each_term(const Transfer<Tail>& op, const Extent& from, const Extent& position,
                             int64_t voxel, const Term& term) {
  if (op.to_coarse) {
    for_each_child(from, op.factor, position,
                   [&](int64_t child) { term(op.share ? op.share[child] : 1.0F, child); });
    return;
  }
  term(op.share ? op.share[voxel] : 1.0F,
       flat_index(from, parent_position(position[0], op.factor[0]),
                  parent_position(position[1], op.factor[1]), parent_position(position[2], op.factor[2])));
}

template <class Io>
AG_INLINE void at_voxel(const Coarsen& op, const Extent& position, int64_t voxel, const Io& /*io*/) {
  const Grid& fine = *op.fine;
  const auto exists = [&](int64_t child) { return !fine.masked || op.fine_mask[child] != 0; };
  float count = 0;
  for_each_child(fine.extent, op.factor, position,
                 [&](int64_t child) { count += exists(child) ? 1.0F : 0.0F; });
  const float share = count > 0 ? 1 / count : 0;
  for_each_child(fine.extent, op.factor, position,
                 [&](int64_t child) { op.share[child] = exists(child) ? share : 0; });
  op.mask[voxel] = count > 0 ? 1 : 0;
}

template <class Io>
AG_INLINE void at_padding(const Coarsen& /*op*/, int64_t /*voxel*/, const Io& /*io*/) {}

}  // namespace ag::math
