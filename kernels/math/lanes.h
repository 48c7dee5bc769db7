// The maths in the -inl.h files is written once, over lanes. A back end includes this header, opens a
// namespace, defines the names below in it, and then includes "kernels/math/all-inl.h" there. scalar.h is the
// smallest case.
//
//   Real, Bits, Flags   lanes of float, uint32_t and bool, with the usual operators; scalars convert to them
//   lane_numbers()      0, 1, 2, ...
//   load_links(p)       consecutive links, as Bits
//   select, fused, maximum, absolute, is_nan, to_real
//   square_root, exponential, logarithm, hyperbolic_tangent
//
// Memory is reached through an `Io` object of the back end's:
//
//   load(tensor, i), store(tensor, i, value)   consecutive elements from flat index i
//   load_signs(p), store_signs(p, flags)       consecutive Flags, a byte each
//   row(tensor, v, slot)                       the channels of consecutive voxels from v, with get(c),
//                                              set(c, value) and commit(); each live row has its own slot
//   add(k, value)                              adds every lane to op.sums[k]; all lanes must call it
#pragma once

#include <cmath>
#include <limits>

#include "kernels/api/operations.h"
#include "kernels/math/random.h"

namespace ag::math {

inline constexpr int kRowSlots = 2;

// How many positions a mapped operation visits, and how many sums it leaves in op.sums.
AG_INLINE int64_t positions(const Cast& op) { return op.grid->padded_voxels() * op.from.pitch; }
AG_INLINE int64_t positions(const AddGradients& op) { return op.parameters; }
AG_INLINE int64_t positions(const Accumulate& op) { return op.parameters; }
AG_INLINE int64_t positions(const Nesterov& op) { return op.parameters; }
AG_INLINE int64_t positions(const Update& op) { return op.parameters; }
AG_INLINE int64_t positions(const Perturb& op) {
  const Intensity& change = op.sample->intensity;
  const bool same =
      change.blur == 0 && change.gamma == 1 && change.gain == 1 && change.offset == 0 && change.noise == 0;
  return same ? 0 : op.grid->padded_voxels() * op.values.pitch;
}
template <class Op>
AG_INLINE int64_t positions(const Op& op) {
  return op.grid->padded_voxels();
}

AG_INLINE int sum_count(const Loss& /*op*/) { return Loss::kSums; }
AG_INLINE int sum_count(const SumDice& op) { return 1 + op.output.channels * SumDice::kSums; }
AG_INLINE int sum_count(const TallyLabels& op) { return op.output.channels * TallyLabels::kSums; }
AG_INLINE int sum_count(const Accumulate& /*op*/) { return 1; }
AG_INLINE int sum_count(const SumErrors& op) { return op.output.channels * SumErrors::kSums; }
template <class Op>
AG_INLINE int sum_count(const Op& /*op*/) {
  return 0;
}

// Where a voxel counts in the confusion matrix; negative if it does not.
AG_INLINE int confusion_cell(const Tally& op, int64_t voxel) {
  const float truth = op.target.floats()[voxel];
  return std::isnan(truth)
             ? -1
             : static_cast<int>(truth) * op.classes + static_cast<int>(op.labels.floats()[voxel]);
}

}  // namespace ag::math
