#include "data/volume.h"

#include "kernels/math/crop.h"

namespace ag {
namespace {

// A volume of this extent, whose voxel (z, y, x) is the voxel source(z, y, x) of the original.
template <class Source>
Volume rearranged(const Volume& original, const Extent& extent, const Source& source) {
  Volume result = original;
  result.extent = extent;
  const auto rearrange = [&](const auto& from, auto& to, int pitch) {
    if (from.empty()) return;
    to.resize(voxel_count(extent) * pitch);
    to.shrink_to_fit();
    auto out = to.begin();
    for (int z = 0; z < extent[0]; ++z) {
      for (int y = 0; y < extent[1]; ++y) {
        for (int x = 0; x < extent[2]; ++x) {
          out = std::copy_n(from.begin() + source(z, y, x) * pitch, pitch, out);
        }
      }
    }
  };
  rearrange(original.input.values, result.input.values, original.input.pitch);
  rearrange(original.target.values, result.target.values, original.target.pitch);
  rearrange(original.mask, result.mask, 1);
  return result;
}

}  // namespace

bool Volume::has_target() const {
  for (int64_t v = 0; v < voxels(); ++v) {
    if (is_counted(v)) return true;
  }
  return false;
}

Grid Volume::grid_of(const Box& box, const std::array<bool, 3>& periodic) const {
  Grid grid{.extent = box.extent, .masked = !mask.empty()};
  for (int axis = 0; axis < 3; ++axis) {
    grid.periodic[axis] = periodic[axis] && !cut[axis] && box.extent[axis] == extent[axis];
  }
  return grid;
}

Volume Volume::cropped(const Box& box) const {
  Volume part = rearranged(*this, box.extent, [&](int z, int y, int x) {
    return math::flat_index(extent, box.origin[0] + z, box.origin[1] + y, box.origin[2] + x);
  });
  for (int axis = 0; axis < 3; ++axis) part.cut[axis] = cut[axis] || box.extent[axis] < extent[axis];
  part.persistence.clear();
  return part;
}

Volume Volume::mirrored(const std::array<bool, 3>& axes) const {
  return rearranged(*this, extent, [&](int z, int y, int x) {
    return math::flat_index(extent, axes[0] ? extent[0] - 1 - z : z, axes[1] ? extent[1] - 1 - y : y,
                            axes[2] ? extent[2] - 1 - x : x);
  });
}

std::vector<Extent> extents_of(std::span<const Volume> volumes) {
  std::vector<Extent> extents;
  extents.reserve(volumes.size());
  for (const Volume& volume : volumes) extents.push_back(volume.extent);
  return extents;
}

}  // namespace ag
