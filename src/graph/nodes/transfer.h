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

inline void emit_transfer(Lowering& lowering, const Extent& factor, bool to_coarse, const float* shares) {
  std::visit(
      [&]<class Epilogue>(const Epilogue& epilogue) {
        lowering.emit(Transfer<Epilogue>{lowering.grid(), lowering.input_grid(), factor, to_coarse, shares,
                                         lowering.input(0), epilogue});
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
