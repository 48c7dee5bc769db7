// What the nodes that move a tensor from one grid to another have in common.
#pragma once

#include <stdexcept>

#include "graph/graph.h"
#include "graph/lowering.h"

namespace ag::nodes {

inline NodeShape coarser(NodeShape shape, const Extent& factor) {
  ++shape.level;
  for (int axis = 0; axis < 3; ++axis) {
    if (factor[axis] != 1 && factor[axis] != 2) throw std::invalid_argument("a factor must be 1 or 2");
    shape.cell[axis] *= factor[axis];
  }
  return shape;
}

inline NodeShape finer(NodeShape shape, const Extent& factor) {
  --shape.level;
  for (int axis = 0; axis < 3; ++axis) shape.cell[axis] /= factor[axis];
  return shape;
}

inline Halo halo_of_children(Halo halo, const Extent& factor) {
  for (int axis = 0; axis < 3; ++axis) {
    halo.values[axis] *= factor[axis];
    halo.grid[axis] *= factor[axis];
  }
  return halo;
}

inline Halo halo_of_parents(Halo halo, const Extent& factor) {
  for (int axis = 0; axis < 3; ++axis) {
    halo.values[axis] = ceil_div(halo.values[axis], factor[axis]);
    halo.grid[axis] = ceil_div(halo.grid[axis], factor[axis]);
  }
  return halo;
}

inline void emit_transfer(Lowering& lowering, const Extent& factor, bool to_coarse, const float* shares,
                          bool folds = false) {
  std::visit(
      [&]<class Epilogue>(const Epilogue& epilogue) {
        lowering.emit(Transfer<Epilogue>{lowering.grid(), lowering.input_grid(), factor, to_coarse, shares,
                                         lowering.input(0), epilogue, folds});
      },
      lowering.epilogue());
}

inline void emit_to_coarse(Lowering& lowering, const Extent& factor, const float* shares = nullptr) {
  emit_transfer(lowering, factor, true, shares);
}

inline void emit_to_fine(Lowering& lowering, const Extent& factor, const float* shares = nullptr) {
  emit_transfer(lowering, factor, false, shares);
}

}  // namespace ag::nodes
