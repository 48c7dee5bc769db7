#include "data/spacing.h"

#include <map>

namespace ag {
namespace {

// Zero for what is no unit of length.
double micrometres_in(std::string unit) {
  static const std::map<std::string, double> units{
      {"km", 1e9},         {"kilometer", 1e9}, {"m", 1e6},          {"meter", 1e6}, {"cm", 1e4},
      {"centimeter", 1e4}, {"mm", 1e3},        {"millimeter", 1e3}, {"um", 1},      {"µm", 1},
      {"μm", 1},           {"micron", 1},      {"micrometer", 1},   {"nm", 1e-3},   {"nanometer", 1e-3},
      {"angstrom", 1e-4},  {"ft", 304800},     {"feet", 304800}};
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  if (unit.ends_with("metre")) unit.replace(unit.size() - 2, 2, "er");
  const auto found = units.find(unit);
  return found == units.end() ? 0 : found->second;
}

// Zero if the steps differ by more than stored coordinates' rounding would explain.
double uniform_step(const io::Dataset& scale, int64_t length) {
  const double unit = micrometres_in(scale.text_attribute("units"));
  if (unit == 0 || !scale.holds_coordinates() || scale.shape() != io::Shape{length}) return 0;
  std::vector<double> positions(length);
  io::BlockCache cache(0);
  io::ArrayReader(scale, cache).read({{0}, {length}}, positions.data(), {1});
  const double step = (positions.back() - positions.front()) / static_cast<double>(length - 1);
  const auto uneven = [&](double before, double after) {
    return !(std::abs(after - before - step) <= 0.01 * std::abs(step));
  };
  return std::ranges::adjacent_find(positions, uneven) == positions.end() ? std::abs(step) * unit : 0;
}

}  // namespace

std::optional<Spacing> spacing_in_file(const io::Dataset& dataset, const std::string& axes) {
  const std::vector<double> sizes = dataset.attribute("element_size_um");
  const auto usable = [](double size) { return size > 0 && std::isfinite(size); };
  if (sizes.size() == 3 && std::ranges::all_of(sizes, usable)) return Spacing{sizes[0], sizes[1], sizes[2]};

  if (sizes.size() == 2 && std::ranges::all_of(sizes, usable) && axes.find('z') == std::string::npos) {
    return Spacing{std::ranges::max(sizes), sizes[0], sizes[1]};
  }

  Spacing spacing{};
  for (int axis = 0; axis < 3; ++axis) {
    const size_t dimension = axes.find("zyx"[axis]);
    if (dimension == std::string::npos || dataset.shape()[dimension] == 1) continue;
    const std::optional<io::Dataset> scale = dataset.scale(dimension);
    spacing[axis] = scale ? uniform_step(*scale, dataset.shape()[dimension]) : 0;
    if (!usable(spacing[axis])) return {};
  }
  // An axis of length 1 has no step, and any size will do for it.
  const double largest = std::ranges::max(spacing);
  std::ranges::replace(spacing, 0.0, largest);
  return largest > 0 ? std::optional(spacing) : std::nullopt;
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
