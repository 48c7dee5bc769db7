#include "data/seed_growth.h"

#include "kernels/math/crop.h"

namespace ag {

// One more than the steps, since seed_beside() looks just outside the box.
Extent SeedGrowth::margin_for(const Extent& steps) {
  Extent margin{};
  std::ranges::transform(steps, margin.begin(), [](int count) { return count > 0 ? count + 1 : 0; });
  return margin;
}

SeedGrowth::SeedGrowth(const Box& box, const Extent& steps, const Grid& volume)
    : box_(box), steps_(steps), window_(padded(box, margin_for(steps))) {
  const Box inside = intersection(window_, {.extent = volume.extent});
  Extent layer{};
  for (int axis = 0; axis < 3; ++axis) {
    layer[axis] = steps[axis] > 0 ? 1 : 0;
    if (volume.periodic[axis]) continue;
    window_.origin[axis] = inside.origin[axis];
    window_.extent[axis] = inside.extent[axis];
  }
  stored_ = padded(window_, layer);
  strides_ = {layer[0] * stored_.extent[1] * stored_.extent[2], layer[1] * stored_.extent[2], layer[2]};
  values_.assign(voxel_count(stored_.extent), kBackground);
}

// kUnreached if there is none. A voxel is its own neighbour along an axis whose stride is 0.
inline int32_t SeedGrowth::seed_around(int64_t voxel, const Extent& strides) const {
  // Adding this makes all that is no seed negative.
  constexpr uint32_t kShift = 3;
  int32_t lowest = kUnreached;
  int32_t highest = 0;
  const int32_t* at = values_.data() + voxel;
  const auto look = [&](int32_t value) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, static_cast<int32_t>(static_cast<uint32_t>(value) + kShift));
  };
  for (const int stride : strides) {
    look(at[-stride]);
    look(at[stride]);
  }
  highest -= static_cast<int32_t>(kShift);
  if (highest <= lowest) return lowest;
  // A hash of the pair settles a tie. So a contact stays smooth, and an object wins about half of its own.
  const uint32_t hash =
      (static_cast<uint32_t>(lowest) * 0x9E3779B1U ^ static_cast<uint32_t>(highest)) * 0x85EBCA6BU;
  return hash > INT32_MAX ? highest : lowest;
}

void SeedGrowth::grow() {
  std::vector<int32_t> waiting(std::ranges::count(values_, kUnreached) + 1);
  size_t count = 0;
  for (int32_t v = 0; v < std::ssize(values_); ++v) {
    waiting[count] = v;
    count += values_[v] == kUnreached ? 1 : 0;
  }
  std::vector<int32_t> reached(count);
  const int most = std::ranges::max(steps_);
  for (int step = 1; step <= most; ++step) {
    // An axis with longer voxels sits out some steps, so that seeds grow at one speed in space.
    Extent strides{};
    for (int axis = 0; axis < 3; ++axis) {
      if (step * steps_[axis] / most > (step - 1) * steps_[axis] / most) strides[axis] = strides_[axis];
    }
    for (size_t i = 0; i < count; ++i) reached[i] = seed_around(waiting[i], strides);
    size_t left = 0;
    for (size_t i = 0; i < count; ++i) {
      const int32_t seed = reached[i];
      const int32_t voxel = waiting[left] = waiting[i];
      values_[voxel] = seed;
      left += seed == kUnreached ? 1 : 0;
    }
    count = left;
  }
}

LabelRuns SeedGrowth::runs() const {
  std::vector<int32_t> own(voxel_count(box_.extent));
  copy_box(values_.data(), stored_.extent, within(box_, stored_), own.data(), box_.extent, {}, 1);
  return find_runs(own, box_, kBackground);
}

int32_t SeedGrowth::seed_beside(const LabelRun& run) const {
  int32_t lowest = kUnreached;
  const int64_t first = offset_in(stored_, run);
  for (int x = 0; x < run.length(); ++x) lowest = std::min(lowest, seed_around(first + x, strides_));
  return lowest;
}

}  // namespace ag
