#pragma once

#include <map>

#include "compile/operation_list.h"

namespace ag {

// The arrays that describe a plan's grids. The operation that computes one is added when it is first asked
// for.
class Geometry {
 public:
  explicit Geometry(OperationList& list) : list_(list) {}

  // Of the finest grid. It is read only for a sample whose grid is masked.
  void set_mask(const uint8_t* mask) { known_[GridId::finest].mask = mask; }

  const Link* links(GridId grid, int dilation);
  const float* degree_scale(GridId grid, int dilation, unsigned taps, bool square_root);

  // For each voxel of this grid's parent on the finer level, its share in the mean of its cell.
  const float* shares(GridId coarse) { return coarsened(coarse).shares; }

 private:
  struct Known {
    const uint8_t* mask = nullptr;
    const float* shares = nullptr;
    std::map<int, const Link*> links;
    std::map<std::tuple<int, unsigned, bool>, const float*> degree_scales;
  };

  // With its mask and shares.
  Known& coarsened(GridId grid);

  OperationList& list_;
  PerGrid<Known> known_;
};

}  // namespace ag
