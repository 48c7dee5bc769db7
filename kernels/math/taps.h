// Where taps land, and which are present.
#pragma once

#include "kernels/api/operations.h"

namespace ag::math {

AG_INLINE constexpr int axis_of(int tap) { return tap / 2; }
AG_INLINE constexpr int opposite(int tap) { return tap == kSelfTap ? tap : tap ^ 1; }
AG_INLINE constexpr unsigned present_bit(int tap) { return 1U << tap; }
AG_INLINE constexpr unsigned wrap_bit(int tap) { return 1U << (kWrapShift + tap); }

inline bool can_be_present(const Stencil& stencil, int tap, const Extent& extent) {
  return stencil.matrix[tap] != kUnusedTap && (tap == kSelfTap || extent[axis_of(tap)] > 1);
}

// How far taps reach along an axis. Whole turns around a periodic axis are left out.
AG_INLINE int tap_distance(const Grid& grid, int axis, int dilation) {
  return grid.periodic[axis] ? dilation % grid.length(axis) : dilation;
}

// The change of flat index along each tap.
struct TapOffsets {
  std::array<int64_t, kTaps> direct{};
  std::array<int64_t, kTaps> wrapped{};

  AG_INLINE int64_t of(unsigned link, int tap) const {
    return link & wrap_bit(tap) ? wrapped[tap] : direct[tap];
  }
};

AG_INLINE TapOffsets tap_offsets(const Grid& grid, int dilation) {
  TapOffsets offsets;
  int64_t stride = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const int64_t distance = tap_distance(grid, axis, dilation) * stride;
    const int lower = 2 * axis;
    stride *= grid.length(axis);
    offsets.direct[lower] = -distance;
    offsets.direct[lower + 1] = distance;
    offsets.wrapped[lower] = stride - distance;
    offsets.wrapped[lower + 1] = distance - stride;
  }
  return offsets;
}

// The link bits of one axis's two taps at a position along it, before the mask is looked at.
AG_INLINE unsigned axis_link(const Grid& grid, int axis, int position, int dilation) {
  const int length = grid.length(axis);
  if (length == 1) return 0;
  if (position >= length) position %= length;  // in a later sample of a batch
  const int distance = tap_distance(grid, axis, dilation);
  const auto bits = [&](int tap, bool inside) {
    if (inside) return present_bit(tap);
    return grid.periodic[axis] ? present_bit(tap) | wrap_bit(tap) : 0U;
  };
  return bits(2 * axis, position >= distance) | bits(2 * axis + 1, position < length - distance);
}

// Drops the taps that land outside the mask. `mask` points at the voxel. Free of branches, to vectorise.
AG_INLINE unsigned masked_link(unsigned link, const uint8_t* mask, const TapOffsets& offsets) {
  unsigned kept = present_bit(kSelfTap);
  for (int tap = 0; tap < kSelfTap; ++tap) {
    const int64_t offset = link & present_bit(tap) ? offsets.of(link, tap) : 0;
    kept |= mask[offset] ? present_bit(tap) | wrap_bit(tap) : 0U;
  }
  return *mask ? link & kept : 0U;
}

// The coefficient of a present tap from voxel v to voxel u.
AG_INLINE float tap_coefficient(const Stencil& stencil, int tap, int64_t v, int64_t u) {
  const float* here = stencil.here[axis_of(tap)];
  const float* there = stencil.there[axis_of(tap)];
  return (here ? here[v] : 1.0F) * (there ? there[u] : 1.0F);
}

// Where a weight is in a layer's array, whose matrices have `parts` parts each.
AG_INLINE int weight_index(int matrix, int input, int output, int inputs, int outputs, int parts) {
  if (parts == 1) return (matrix * inputs + input) * outputs + output;
  const int width = outputs / parts;
  return (output / width * inputs + input) * width + output % width;
}

// The transposed operator: u gathers from v what v gathered from u. Presence is mutual, so the links serve
// both.
inline Stencil adjoint(const Stencil& stencil) {
  Stencil result = stencil;
  result.here = stencil.there;
  result.there = stencil.here;
  for (int tap = 0; tap < kTaps; ++tap) result.matrix[tap] = stencil.matrix[opposite(tap)];
  return result;
}

// The weight gradient is gathered(input)^T gradient, and equally input^T gathered(gradient). The second
// gather also gives the input gradient; where that is not needed, the narrower tensor is gathered.
struct BackwardSides {
  bool gathers_input;
  Stencil stencil;
  Tensor source;  // gathered
  Tensor other;
};

inline BackwardSides sides_of(const Backpropagate& op) {
  if (!op.epilogue.gated && op.input.pitch < op.gradient.pitch)
    return {true, op.stencil, op.input, op.gradient};
  return {false, adjoint(op.stencil), op.gradient, op.input};
}

}  // namespace ag::math
