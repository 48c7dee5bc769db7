#include "planner/patch_shape.h"

#include <cfloat>

#include "data/augment.h"
#include "data/tiles.h"

namespace ag {
namespace {

// Multiples of 8 stay whole over three levels, but a short axis cannot afford such steps.
int stride_at(int length) { return length < 16 ? 1 : 8 * ceil_div(length, 128); }

}  // namespace

Extent room_for_object(const DataFacts& facts) {
  constexpr double kRoom = 1.85;
  Extent room{};
  for (int axis = 0; axis < 3; ++axis)
    room[axis] = static_cast<int>(std::clamp<double>(kRoom * facts.object[axis], 1, facts.typical[axis]));
  return room;
}

Extent patch_for(const DataFacts& facts, int64_t usual, int64_t most) {
  // A few larger volumes do not matter, unless one would take far more memory than the rest.
  constexpr int64_t kLargerVolumes = 3;
  if (voxel_count(facts.typical) <= most && voxel_count(facts.largest) <= kLargerVolumes * most)
    return kWholeVolume;
  const Spacing sizes = facts.spacing.value_or(kUnitCubes);
  constexpr std::array kAxes{0, 1, 2};
  Extent patch = room_for_object(facts);
  for (int& length : patch) length = length / stride_at(length) * stride_at(length);
  // Each thick slice costs a whole plane and adds little, so three are enough unless an object needs more.
  const auto length_of = [&](int axis) {
    const bool is_thick = sizes[axis] > kThickSlices * finest_spacing(facts.typical, sizes);
    return !is_thick                                        ? patch[axis] * sizes[axis]
           : patch[axis] < 3                                ? 0
           : patch[axis] == 3 && voxel_count(patch) > usual ? 0
                                                            : DBL_MAX;
  };
  // Objects that do not fit anyway are no reason for larger patches.
  if (voxel_count(patch) > most) most = usual;
  while (voxel_count(patch) > most) {
    const int axis = std::ranges::max(kAxes, {}, [&](int a) { return patch[a] > 1 ? length_of(a) : 0; });
    patch[axis] -= stride_at(patch[axis] - 1);
  }
  while (voxel_count(clipped(patch, facts.typical)) < usual &&
         clipped(patch, facts.typical) != facts.typical) {
    const int axis = std::ranges::min(
        kAxes, {}, [&](int a) { return patch[a] < facts.typical[a] ? length_of(a) : INFINITY; });
    patch[axis] += stride_at(patch[axis]);
  }
  // An axis that spans a typical volume spans the slightly larger ones too.
  for (int axis = 0; axis < 3; ++axis) {
    if (patch[axis] >= facts.typical[axis])
      patch[axis] = std::min(facts.largest[axis], facts.typical[axis] + facts.typical[axis] / 4);
  }
  return patch;
}

Extent gcn_patch(const DataFacts& facts) {
  constexpr int64_t kGcnVoxels = 1 << 20;
  Extent patch = enclosing(facts.extents);
  const auto too_large = [&](const Extent& volume) {
    return voxel_count(clipped(patch, volume)) > kGcnVoxels;
  };
  if (std::ranges::none_of(facts.extents, too_large)) return kWholeVolume;
  // Trims the axis that is longest in space, so that the patch sees about as far in every direction.
  constexpr int kStep = 8;
  const Spacing sizes = facts.spacing.value_or(kUnitCubes);
  for (const Extent& volume : facts.extents) {
    while (too_large(volume)) {
      const int axis = std::ranges::max(
          std::array{0, 1, 2}, {}, [&](int a) { return patch[a] > 2 * kStep ? patch[a] * sizes[a] : 0; });
      patch[axis] = (patch[axis] - 1 - patch[axis] / 16) / kStep * kStep;
    }
  }
  return patch;
}

}  // namespace ag
