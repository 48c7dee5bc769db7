#include "data/spacing.h"

#include "base/units.h"

namespace ag {
namespace {

bool is_size(double size) { return size > 0 && std::isfinite(size); }

// From size_along(dimension), if that gives a size for every axis that is longer than 1.
template <class SizeAlong>
std::optional<Spacing> spacing_by_dimension(const storage::ArraySource& dataset, const std::string& axes,
                                            const SizeAlong& size_along) {
  Spacing spacing{};
  for (int axis = 0; axis < 3; ++axis) {
    const size_t dimension = axes.find("zyx"[axis]);
    if (dimension == std::string::npos) continue;
    const double size = size_along(dimension);
    if (is_size(size)) {
      spacing[axis] = size;
    } else if (dataset.shape()[dimension] > 1) {
      return {};
    }
  }
  // An axis of length 1 has no step, and any size will do for it.
  const double largest = std::ranges::max(spacing);
  std::ranges::replace(spacing, 0.0, largest);
  return largest > 0 ? std::optional(spacing) : std::nullopt;
}

}  // namespace

std::optional<Spacing> spacing_in_file(const storage::ArraySource& dataset, const std::string& axes,
                                       std::span<const std::optional<Coordinate>> coordinates) {
  const std::vector<double> sizes = dataset.voxel_size();
  if (sizes.size() == 3 && std::ranges::all_of(sizes, is_size)) return Spacing{sizes[0], sizes[1], sizes[2]};
  if (sizes.size() == 2 && std::ranges::all_of(sizes, is_size) && axes.find('z') == std::string::npos) {
    return Spacing{std::ranges::max(sizes), sizes[0], sizes[1]};
  }
  const std::optional<Spacing> steps = spacing_by_dimension(dataset, axes, [&](size_t dimension) {
    const std::optional<Coordinate>& coordinate = coordinates[dimension];
    return coordinate ? std::abs(coordinate->even_step()) * micrometres_in(coordinate->units()) : 0;
  });
  const std::vector<storage::AxisTags::Tag> tags = dataset.axis_tags().tags;
  if (steps || tags.empty()) return steps;
  return spacing_by_dimension(dataset, axes, [&](size_t dimension) {
    const storage::AxisTags::Tag& tag = tags[dimension];
    return tag.step * (tag.unit.empty() ? 1 : micrometres_in(tag.unit));
  });
}

std::optional<Spacing> median_spacing(std::span<const Volume> volumes,
                                      std::optional<Spacing> Volume::*which) {
  Spacing median{};
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> sizes;
    for (const Volume& volume : volumes) {
      if (volume.*which) sizes.push_back((*(volume.*which))[axis]);
    }
    if (sizes.empty()) return {};
    std::ranges::sort(sizes);
    median[axis] = sizes[sizes.size() / 2];
  }
  return median;
}

}  // namespace ag
