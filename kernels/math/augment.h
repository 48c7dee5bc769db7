// Augmentation, one voxel at a time: where a warped patch's voxels come from, and changes of intensity.
#pragma once

#include "kernels/math/crop.h"
#include "kernels/math/scalar.h"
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
    Extent nearest{};
    for (int axis = 0; axis < 3; ++axis) {
      const float low = std::floor(point[axis]);
      low_[axis] = static_cast<int>(low);
      fraction_[axis] = point[axis] - low;
      nearest[axis] = low_[axis] + (fraction_[axis] < 0.5F ? 0 : 1);
    }
    nearest_ = voxel_at(nearest);
  }

  // Negative outside the box or the mask.
  AG_INLINE int64_t nearest() const { return nearest_; }

  // Linear between those neighbours that exist and are not NaN. The nearest decides whether there is a value.
  AG_INLINE float value(const float* values, int pitch) const {
    const float closest = values[nearest_ * pitch];
    if (!sample_.warp.interpolates || std::isnan(closest)) return closest;
    float sum = 0;
    float weights = 0;
    for_each_corner(low_, fraction_, [&](const Extent& corner, float weight) {
      const int64_t voxel = voxel_at(corner);
      if (voxel < 0 || std::isnan(values[voxel * pitch])) return;
      sum += weight * values[voxel * pitch];
      weights += weight;
    });
    return sum / weights;
  }

 private:
  AG_INLINE int64_t voxel_at(const Extent& at) const {
    const Box box{{}, sample_.warp.source};
    if (!contains(box, 0, at[0]) || !contains(box, 1, at[1]) || !contains(box, 2, at[2])) return -1;
    const Extent& origin = sample_.origin;
    const int64_t voxel =
        flat_index(sample_.volume.extent, origin[0] + at[0], origin[1] + at[1], origin[2] + at[2]);
    return !sample_.volume.mask || sample_.volume.mask[voxel] != 0 ? voxel : -1;
  }

  const Sample& sample_;
  Extent low_{};
  Point fraction_{};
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
  for (int c = 0; c < op.input.pitch; ++c) {
    io.store(op.input, voxel * op.input.pitch + c,
             c < op.input.channels ? around.value(volume.input + c, op.input.pitch) : 0);
  }
  for (int c = 0, pitch = op.target.pitch; c < pitch; ++c) {
    io.store(op.target, voxel * pitch + c,
             op.target_is_labels ? volume.target[around.nearest() * pitch + c]
                                 : around.value(volume.target + c, pitch));
  }
}

// The sum of three uniform draws, scaled to variance 1, is near enough to normal for noise.
AG_INLINE float noise_at(uint64_t key, int64_t index) {
  return 2 * (scalar::uniform(key, 3 * index) + scalar::uniform(key, 3 * index + 1) +
              scalar::uniform(key, 3 * index + 2) - 1.5F);
}

template <class Io>
AG_INLINE void at_padding(const Perturb& op, int64_t voxel, const Io& io) {
  fill_voxel(op.output, voxel, 0, io);
}

template <class Io>
AG_INLINE void at_voxel(const Perturb& op, const Extent& /*position*/, int64_t voxel, const Io& io) {
  constexpr uint64_t kNoiseStream = uint64_t{1} << 32U;  // past every layer's dropout
  const Intensity& change = op.sample->intensity;
  const unsigned link = op.links[voxel];
  const int pitch = op.input.pitch;
  for (int c = 0; c < pitch; ++c) {
    const int64_t index = voxel * pitch + c;
    if (link == 0 || c >= op.input.channels) {
      io.store(op.output, index, 0);
      continue;
    }
    const float centre = io.load(op.input, index);
    float value = centre;
    if (change.blur > 0) {
      const TapOffsets offsets = tap_offsets(*op.grid, 1);
      for (int tap = 0; tap < kSelfTap; ++tap) {
        if (link & present_bit(tap)) {
          value += change.blur * (io.load(op.input, index + offsets.of(link, tap) * pitch) - centre);
        }
      }
    }
    if (change.gamma != 1) {
      value = change.low +
              change.span * std::pow(std::fmax(value - change.low, 0.0F) / change.span, change.gamma);
    }
    value = value * change.gain + change.offset;
    if (change.noise > 0) {
      value += change.noise * noise_at(derive_key(op.sample->random_key, kNoiseStream), index);
    }
    io.store(op.output, index, value);
  }
}

}  // namespace ag::math
