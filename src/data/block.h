// A box of a volume in host memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/huge_pages.h"
#include "data/persistence.h"
#include "data/value_moments.h"
#include "kernels/api/types.h"

namespace ag {

using AxisFlags = std::array<bool, 3>;

// Drops the values if it must grow, since growing in place holds the old and the new memory at once.
template <class T>
void resize_afresh(std::vector<T>& values, size_t size) {
  if (size > values.capacity()) {
    values = std::vector<T>();
    values.reserve(size);
    ask_for_huge_pages(values.data(), size * sizeof(T));
  }
  values.resize(size);
}

// Values for every voxel, laid out as kernels want them.
struct Channels {
  Channels() = default;
  Channels(int64_t voxels, int channels) { reshape(voxels, channels); }

  // Keeps the memory that it has. Padding channels are zero, and the rest is to be filled.
  void reshape(int64_t voxels, int channels);

  float* at(int64_t voxel) { return values.data() + voxel * pitch; }
  const float* at(int64_t voxel) const { return values.data() + voxel * pitch; }

  double value(int64_t voxel, int channel) const {
    return unrounded.empty() ? at(voxel)[channel] : unrounded[voxel * pitch + channel];
  }

  // Returns body(the most precise values that there are).
  template <class Body>
  decltype(auto) visit(const Body& body) const {
    return unrounded.empty() ? body(values) : body(unrounded);
  }

  int count = 0;
  int pitch = 0;
  std::vector<float> values;
  std::vector<double>
      unrounded;  // the same as the file has them, if it has more than float32 and that was asked for
};

struct Block {
  int64_t voxels() const { return voxel_count(extent); }
  bool exists(int64_t voxel) const { return mask.empty() || mask[voxel] != 0; }

  bool is_counted(int64_t voxel) const {
    return std::any_of(target.at(voxel), target.at(voxel) + target.count,
                       [](float value) { return !std::isnan(value); });
  }

  // Makes this the box of another block.
  void crop(const Block& whole, const Box& box);

  // Puts a block with the same labels at `origin`, mirrored on the given axes. This must have its extent.
  void paste(const Block& part, const Extent& origin, const AxisFlags& mirrored);

  Extent extent{};
  Channels input;               // zero outside the mask
  Channels target;              // NaN where not counted; for one of several classes, an index into `labels`
  std::vector<int64_t> labels;  // the label values
  std::vector<uint8_t> mask;    // empty when every voxel exists

  int64_t missing = 0;              // voxels that are outside the mask because an input is not finite
  std::vector<double> flag_values;  // for several labels at once: what each channel holds besides 0
  std::vector<Persistence> persistence;
  std::vector<Moments> stored_target;  // of each channel before it was encoded, if it was
};

// The box with `margin` more voxels on each side, as far as the volume reaches.
Box grown(const Box& box, int margin, const Extent& volume);

// The box with so many more voxels on each side of each axis, whatever the volume.
Box padded(const Box& box, const Extent& margin);

// Whether the box reaches an end of an axis that is neither periodic nor of length 1.
bool touches_side(const Box& box, const Grid& volume);

Box moved(const Box& box, const Extent& by);

// The inner box, counted from the outer one's origin.
Box within(const Box& inner, const Box& outer);

// The voxels that lie in both, and the least box that holds both. Either box may be empty.
Box common_part(const Box& a, const Box& b);
Box hull(const Box& a, const Box& b);

// The least box that holds the voxels that exist: all of them if the mask is empty.
Box bounding_box(std::span<const uint8_t> mask, const Extent& extent);

// The size of parts, of at most so many voxels, each of which is one stretch of an array of this extent.
Extent contiguous_part(const Extent& extent, int64_t most_voxels);

// Copies the box of a (voxel, pitch) array to `origin` in another.
template <class T>
void copy_box(const T* from, const Extent& from_extent, const Box& box, T* to, const Extent& to_extent,
              const Extent& origin, int pitch, const AxisFlags& mirrored = {}) {
  const auto row = [&](const Extent& extent, const Extent& corner, int z, int y) {
    return ((int64_t{corner[0] + z} * extent[1] + corner[1] + y) * extent[2] + corner[2]) * pitch;
  };
  const auto [depth, height, length] = box.extent;
  for (int z = 0; z < depth; ++z) {
    for (int y = 0; y < height; ++y) {
      const T* source = from + row(from_extent, box.origin, z, y);
      T* out = to + row(to_extent, origin, mirrored[0] ? depth - 1 - z : z, mirrored[1] ? height - 1 - y : y);
      if (!mirrored[2]) std::copy_n(source, int64_t{length} * pitch, out);
      for (int64_t x = 0; mirrored[2] && x < length; ++x) {
        for (int c = 0; c < pitch; ++c) out[(length - 1 - x) * pitch + c] = source[x * pitch + c];
      }
    }
  }
}

}  // namespace ag
