// What an operation is, and what it costs, for `explain` and for profiles.
#pragma once

#include <string>

#include "kernels/api/operations.h"

namespace ag {

// Bytes count each value that is read or written once. The arithmetic of activations, losses and optimisers
// is left out.
struct OperationCost {
  struct Work {
    double flops;
    double bytes;
  };

  // Of all its items on such a grid. An axis of length 1 has no taps, so it costs no FLOPs.
  Work work_on(const Grid& on) const;

  std::string kernel;
  std::string channels;        // such as "16>32"
  std::string order;           // of the contractions
  const Grid* grid = nullptr;  // in the back end's memory; null if it has just one item
  std::array<int, 2> margin{kWholeGrid, kWholeGrid};
  // For each item. A layer has its FLOPs for each tap and each matrix of its stencil instead.
  double flops = 0;
  double bytes = 0;
  Stencil stencil{};
  double tap_flops = 0;
  double matrix_flops = 0;
};

OperationCost cost_of(const Operation& operation);

}  // namespace ag
