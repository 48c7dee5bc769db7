// What an operation is, and what it costs, for `explain` and for profiles.
#pragma once

#include <string>

#include "compile/planned_operation.h"

namespace ag {

// Bytes count each value that is read or written once. The arithmetic of activations, losses and optimisers
// is left out.
struct OperationCost {
  struct Work {
    double flops;
    double bytes;
  };

  // Of all its items with these grids. An axis of length 1 has no taps, so it costs no FLOPs.
  Work work_on(const PerGrid<Grid>& grids) const;

  std::string kernel;
  std::string channels;        // such as "16>32"
  std::string order;           // of the contractions
  std::optional<GridId> grid;  // whose voxels are its items; without one, it has a single item
  std::array<int, 2> margin{kWholeGrid, kWholeGrid};
  // For each item. A layer has its FLOPs for each tap and each matrix of its stencil instead.
  double flops = 0;
  double bytes = 0;
  Stencil stencil{};
  double tap_flops = 0;
  double matrix_flops = 0;
};

OperationCost cost_of(const PlannedOperation& planned);

}  // namespace ag
