// Augmentation, one voxel at a time: where a warped patch's voxels come from, and blurring.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/math/crop.h"
#include "kernels/math/taps.h"

namespace ag::math {

using Point = std::array<float, 3>;

// Calls body(corner, weight) for the eight lattice points around a point.
template <class Body>
AG_INLINE void for_each_corner(const Extent& low, const Point& fraction, const Body& body) {
  for (int z = 0; z < 2; ++z) {
    for (int y = 0; y < 2; ++y) {
      const float weight = (z ? fraction[0] : 1 - fraction[0]) * (y ? fraction[1] : 1 - fraction[1]);
      for (int x = 0; x < 2; ++x) {
        body(Extent{low[0] + z, low[1] + y, low[2] + x}, weight * (x ? fraction[2] : 1 - fraction[2]));
      }
    }
  }
}

// The knots span the grid, and are joined by smooth steps.
AG_INLINE void add_bend(const Warp& warp, const Extent& extent, const Extent& position, Point& point) {
  Extent cell{};
  Point fraction{};
  for (int axis = 0; axis < 3; ++axis) {
    const float along =
        (static_cast<float>(position[axis]) + 0.5F) * (kKnots - 1) / static_cast<float>(extent[axis]);
    cell[axis] = along < kKnots - 2 ? static_cast<int>(along) : kKnots - 2;
    const float t = along - static_cast<float>(cell[axis]);
    fraction[axis] = t * t * (3 - 2 * t);
  }
  for_each_corner(cell, fraction, [&](const Extent& knot, float weight) {
    for (int axis = 0; axis < 3; ++axis) {
      point[axis] += weight * warp.knots[(knot[0] * kKnots + knot[1]) * kKnots + knot[2]][axis];
    }
  });
}

// The volume's voxels around a point of the warp's source box.
class Neighbourhood {
 public:
  AG_INLINE Neighbourhood(const Sample& sample, const Extent& position) : sample_(sample) {
    const Warp& warp = sample.warp;
    Point point = warp.shift;
    for (int axis = 0; axis < 3; ++axis) {
      for (int along = 0; along < 3; ++along) {
        point[axis] += warp.matrix[axis][along] * static_cast<float>(position[along]);
      }
    }
    if (warp.bends) add_bend(warp, sample.grid().extent, position, point);
    bool inside = true;
    for (int axis = 0; axis < 3; ++axis) {
      const float nearest = std::floor(point[axis] + 0.5F);
      at_[axis] = static_cast<int>(nearest);
      beyond_[axis] = point[axis] - nearest;
      inside &= holds(axis, at_[axis]);
    }
    nearest_ = source_voxel(sample, at_[0], at_[1], at_[2]);
    if (!inside || !exists(nearest_)) nearest_ = -1;
  }

  // Negative outside the box or the mask.
  AG_INLINE int64_t nearest() const { return nearest_; }

  struct Blend {
    std::array<int64_t, 8> voxels;
    std::array<float, 8> weights;  // zero for those that do not exist

    // Linear between the neighbours that are not NaN. The nearest decides whether there is a value.
    AG_INLINE float of(const float* values, int pitch) const {
      float sum = weights[0] * values[voxels[0] * pitch];
      float total = weights[0];
      for (size_t i = 1; i < voxels.size(); ++i) {
        const float value = values[voxels[i] * pitch];
        sum += std::isnan(value) ? 0 : weights[i] * value;
        total += std::isnan(value) ? 0 : weights[i];
      }
      return sum / total;
    }
  };

  // Of the nearest voxel and the seven on the point's side of it.
  AG_INLINE Blend blend() const {
    Extent side{};
    Point share{};
    for (int axis = 0; axis < 3; ++axis) {
      side[axis] = beyond_[axis] < 0 ? -1 : 1;
      if (!holds(axis, at_[axis] + side[axis])) side[axis] = 0;
      share[axis] = side[axis] != 0 ? std::fabs(beyond_[axis]) : 0;
    }
    Blend blend{};
    for_each_corner({}, share, [&](const Extent& corner, float weight) {
      const int i = 4 * corner[0] + 2 * corner[1] + corner[2];
      blend.voxels[i] = nearest_ + flat_index(sample_.volume.extent, corner[0] * side[0], corner[1] * side[1],
                                              corner[2] * side[2]);
      blend.weights[i] = exists(blend.voxels[i]) ? weight : 0;
    });
    return blend;
  }

 private:
  AG_INLINE bool holds(int axis, int at) const { return at >= 0 && at < sample_.warp.source[axis]; }
  AG_INLINE bool exists(int64_t voxel) const {
    return !sample_.volume.mask || sample_.volume.mask[voxel] != 0;
  }

  const Sample& sample_;
  Extent at_{};
  Point beyond_{};  // from there to the point
  int64_t nearest_;
};

template <class Io>
AG_INLINE void fill_voxel(const Tensor& tensor, int64_t voxel, float value, const Io& io) {
  for (int c = 0; c < tensor.pitch; ++c) io.store(tensor, voxel * tensor.pitch + c, value);
}

template <class Io>
AG_INLINE void at_padding(const Resample& op, int64_t voxel, const Io& io) {
  fill_voxel(op.input, voxel, 0, io);
  fill_voxel(op.target, voxel, std::numeric_limits<float>::quiet_NaN(), io);
}

template <class Io>
AG_INLINE void at_voxel(const Resample& op, const Extent& position, int64_t voxel, const Io& io) {
  const VolumeView& volume = op.sample->volume;
  const Neighbourhood around(*op.sample, position);
  op.mask[voxel] = around.nearest() >= 0 ? 1 : 0;
  if (around.nearest() < 0) return at_padding(op, voxel, io);
  const auto copy = [&](const float* values, const Tensor& tensor) {
    for (int c = 0, pitch = tensor.pitch; c < pitch; ++c) {
      io.store(tensor, voxel * pitch + c, values[around.nearest() * pitch + c]);
    }
  };
  const bool interpolates = op.sample->warp.interpolates;
  if (!interpolates || op.target_is_labels) copy(volume.target, op.target);
  if (!interpolates) return copy(volume.input, op.input);
  const Neighbourhood::Blend blend = around.blend();
  const auto interpolate = [&](const float* values, const Tensor& tensor) {
    for (int c = 0, pitch = tensor.pitch; c < pitch; ++c) {
      io.store(tensor, voxel * pitch + c, c < tensor.channels ? blend.of(values + c, pitch) : 0);
    }
  };
  interpolate(volume.input, op.input);
  if (!op.target_is_labels) interpolate(volume.target, op.target);
}

template <class Io>
AG_INLINE void at_padding(const Blur& op, int64_t voxel, const Io& io) {
  fill_voxel(op.output, voxel, 0, io);
}

template <class Io>
AG_INLINE void at_voxel(const Blur& op, const Extent& /*position*/, int64_t voxel, const Io& io) {
  const unsigned link = op.links[voxel];
  const int pitch = op.input.pitch;
  const TapOffsets offsets = tap_offsets(*op.grid, 1);
  const auto step = [&](int tap) { return link & present_bit(tap) ? offsets.of(link, tap) * pitch : 0; };
  const std::array steps{step(0), step(1), step(2), step(3), step(4), step(5)};
  for (int64_t index = voxel * pitch; index < (voxel + 1) * pitch; ++index) {
    const float centre = io.load(op.input, index);
    float rise = 0;
    for (const int64_t each : steps) rise += io.load(op.input, index + each) - centre;
    io.store(op.output, index, centre + op.sample->intensity.blur * rise);
  }
}

AG_INLINE bool is_idle(const Blur& op) { return op.sample->intensity.blur == 0; }
AG_INLINE bool is_idle(const Resample& /*op*/) { return false; }

}  // namespace ag::math
