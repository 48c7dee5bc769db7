#include "data/object_labels.h"

#include <bit>

#include "base/error.h"
#include "data/labels.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// 1 where a face of the voxel touches another number. Only right within the outermost layer of voxels.
std::vector<uint8_t> surfaces_of(std::span<const int32_t> numbers, const Extent& extent) {
  std::vector<uint8_t> surfaces(numbers.size());
  const int32_t* own = numbers.data();
  uint8_t* is_surface = surfaces.data();
  int64_t stride = 1;
  for (int axis = 2; axis >= 0; stride *= extent[axis--]) {
    if (extent[axis] == 1) continue;
    const int64_t end = std::ssize(numbers) - stride;
#pragma omp simd
    for (int64_t v = stride; v < end; ++v) {
      const int32_t before = own[v - stride] == kUnknown ? own[v] : own[v - stride];
      const int32_t after = own[v + stride] == kUnknown ? own[v] : own[v + stride];
      const int32_t differences = own[v] == kUnknown ? 0 : (before ^ own[v]) | (after ^ own[v]);
      is_surface[v] |= differences != 0 ? 1U : 0U;
    }
  }
  return surfaces;
}

// From a voxel of an array of this extent to those within an ellipsoid around it.
std::vector<int64_t> ellipsoid_offsets(const Extent& radii, const Extent& extent) {
  const auto share = [&](int axis, int step) {
    return step == 0 ? 0 : std::pow(1.0 * step / radii[axis], 2);
  };
  std::vector<int64_t> offsets;
  for (int z = -radii[0]; z <= radii[0]; ++z) {
    for (int y = -radii[1]; y <= radii[1]; ++y) {
      for (int x = -radii[2]; x <= radii[2]; ++x) {
        if (share(0, z) + share(1, y) + share(2, x) < 1 + 1e-9)
          offsets.push_back((int64_t{z} * extent[1] + y) * extent[2] + x);
      }
    }
  }
  return offsets;
}

}  // namespace

int64_t IdNumbering::id_of(double value) const {
  if (may_be_rounded(value)) return std::bit_cast<int64_t>(value);
  const double whole = without_rounding_error(value);
  if (whole != std::trunc(whole)) {
    refuse("{}: it holds {:.7g}, but the ids of objects are whole numbers; has it been interpolated?", place_,
           value);
  }
  return static_cast<int64_t>(whole);
}

int32_t IdNumbering::number_of(int64_t id) {
  if (id == data_.ignore_label) return kUnknown;
  if (id == data_.background.value_or(0)) return 0;
  if (id == -1) require_meaning_of_minus_one(data_, place_);
  const auto [entry, is_new] = numbers_.try_emplace(id, static_cast<int32_t>(ids_.size() + 1));
  if (is_new) ids_.push_back(id);
  return entry->second;
}

std::vector<int32_t> IdNumbering::numbers_of(std::span<const double> values,
                                             std::span<const int64_t> stored) {
  std::vector<int32_t> numbers(values.size());
  for (size_t v = 0; v < values.size(); ++v) {
    // Ids come in runs, which saves most look-ups.
    if (v > 0 && values[v] == values[v - 1] && (stored.empty() || stored[v] == stored[v - 1])) {
      numbers[v] = numbers[v - 1];
    } else {
      numbers[v] =
          std::isnan(values[v]) ? kUnknown : number_of(stored.empty() ? id_of(values[v]) : stored[v]);
    }
  }
  return numbers;
}

Spacing voxel_proportions(const std::optional<Spacing>& spacing, const Extent& volume) {
  Spacing sides = spacing.value_or(kUnitCubes);
  double shortest = INFINITY;
  for (int axis = 0; axis < 3; ++axis) {
    if (volume[axis] > 1) shortest = std::min(shortest, sides[axis]);
  }
  for (int axis = 0; axis < 3; ++axis) sides[axis] = volume[axis] > 1 ? sides[axis] / shortest : 0;
  return sides;
}

Extent rim_depths(int rim, const Spacing& proportions) {
  Extent depths{};
  for (int axis = 0; axis < 3; ++axis) {
    if (proportions[axis] > 0)
      depths[axis] = std::max(static_cast<int>(std::lround(rim / proportions[axis])), 1);
  }
  return depths;
}

std::vector<double> interiors_and_rims(std::span<const int32_t> numbers, const Extent& box,
                                       const Extent& depths) {
  const Extent window = padded({.extent = box}, depths).extent;
  const std::vector<uint8_t> surfaces = surfaces_of(numbers, window);
  // The surface is the rim's first layer.
  Extent radii{};
  std::ranges::transform(depths, radii.begin(), [](int depth) { return std::max(depth - 1, 0); });
  const std::vector<int64_t> offsets = ellipsoid_offsets(radii, window);

  std::vector<double> classes(voxel_count(box));
  double* next = classes.data();
  const int length = box[2];
  std::vector<uint8_t> row(length);
  uint8_t* is_rim = row.data();
  for (int z = 0; z < box[0]; ++z) {
    for (int y = 0; y < box[1]; ++y) {
      const int64_t first = math::flat_index(window, z + depths[0], y + depths[1], depths[2]);
      std::ranges::fill(row, 0);
      for (const int64_t offset : offsets) {
        const uint8_t* near = surfaces.data() + first + offset;
#pragma omp simd
        for (int x = 0; x < length; ++x) is_rim[x] |= near[x];
      }
      for (int x = 0; x < length; ++x) {
        const int32_t number = numbers[first + x];
        *next++ = number == kUnknown ? NAN : static_cast<float>(number == 0 ? 0 : kInterior + is_rim[x]);
      }
    }
  }
  return classes;
}

// One voxel that is wrongly taken for interior can join two objects, whereas one that is wrongly taken for
// rim is given back to its object later. So the likeliest class is not good enough.
std::vector<int16_t> sure_interiors_and_rims(std::span<const float> probabilities) {
  constexpr float kSure = 0.85F;
  const size_t voxels = probabilities.size() / 3;
  const float* background = probabilities.data();
  const float* interior = background + kInterior * voxels;
  const float* rim = background + kRim * voxels;
  std::vector<int16_t> classes(voxels);
  int16_t* next = classes.data();
#pragma omp simd
  for (size_t v = 0; v < voxels; ++v) {
    const int of_object = interior[v] > kSure * (interior[v] + rim[v]) ? kInterior : kRim;
    const int known = background[v] >= 0.5F ? 0 : of_object;
    next[v] = static_cast<int16_t>(std::isnan(background[v]) ? kUnknown : known);
  }
  return classes;
}

}  // namespace ag
