#include "data/augment.h"

#include <algorithm>
#include <utility>

namespace ag {
namespace {

constexpr double kUsualWarpChance = 0.25;
constexpr double kUsualZoom = 1.2;
constexpr double kMostBend = 0.05;  // of the patch's length
constexpr int kShortestRotated = 8;
constexpr std::array<std::array<int, 2>, 3> kPlanes{{{1, 2}, {0, 2}, {0, 1}}};

using Matrix = std::array<std::array<double, 3>, 3>;

// Between 1 / most and most.
double factor_up_to(double most, Random& random) { return std::pow(most, random.uniform(-1, 1)); }

Spacing spacing_of(const Volume& volume) { return volume.spacing.value_or(kUnitCubes); }

// A blend of thick slices looks like no real slice, so a rotation or a zoom keeps each of them whole.
bool is_thick(const Volume& volume, int axis) {
  const Spacing spacing = spacing_of(volume);
  return spacing[axis] > kThickSlices * finest_spacing(volume.extent, spacing);
}

// Takes steps in the grid to steps in the box, and gives the grid its axes.
Matrix draw_symmetry(const Volume& volume, const std::array<bool, 3>& periodic, const TrainConfig& config,
                     Grid& grid, Random& random) {
  Matrix matrix{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const Spacing spacing = spacing_of(volume);
  for (const auto [a, b] : kPlanes) {
    const bool alike = can_turn(volume.extent, spacing, periodic, a, b);
    for (int turns = config.augments(Augment::turn) && alike ? random.below(4) : 0; turns > 0; --turns) {
      for (auto& row : matrix) row[a] = -std::exchange(row[b], row[a]);
      std::swap(grid.extent[a], grid.extent[b]);
      std::swap(grid.periodic[a], grid.periodic[b]);
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!config.augments(std::array{Augment::flip_z, Augment::flip_y, Augment::flip_x}[axis]) ||
        !random.chance(0.5)) {
      continue;
    }
    for (double& step : matrix[axis]) step = -step;
  }
  return matrix;
}

// In physical space, so that a voxel's proportions are respected.
void rotate(Matrix& matrix, const Volume& volume, const std::array<int, 3>& degrees, Random& random) {
  const Spacing spacing = spacing_of(volume);
  for (const auto [a, b] : kPlanes) {
    if (std::min(volume.extent[a], volume.extent[b]) < kShortestRotated || is_thick(volume, a) ||
        is_thick(volume, b))
      continue;
    const double most = degrees[3 - a - b] * std::numbers::pi / 180;
    const double angle = random.uniform(-most, most);
    for (int along = 0; along < 3; ++along) {
      const double first = matrix[a][along] * spacing[a];
      const double second = matrix[b][along] * spacing[b];
      matrix[a][along] = (std::cos(angle) * first - std::sin(angle) * second) / spacing[a];
      matrix[b][along] = (std::sin(angle) * first + std::cos(angle) * second) / spacing[b];
    }
  }
}

void draw_warp(Patch& patch, const Volume& volume, const std::array<bool, 3>& periodic,
               const TrainConfig& config, Random& random) {
  const Box box = patch.source;
  Warp& warp = patch.warp;
  Matrix matrix = draw_symmetry(volume, periodic, config, patch.grid, random);
  const auto happens = [&](Augment kind) {
    const bool drawn = config.augments(kind) && random.chance(config.warp_chance.value_or(kUsualWarpChance));
    warp.interpolates |= drawn;
    return drawn;
  };
  if (happens(Augment::rotate)) rotate(matrix, volume, config.rotation.value_or(kUsualRotation), random);
  const double zoom = happens(Augment::scale) ? factor_up_to(config.zoom.value_or(kUsualZoom), random) : 1;
  warp.bends = happens(Augment::elastic);
  if (warp.interpolates) patch.grid = {.extent = patch.grid.extent, .masked = true};

  for (int axis = 0; axis < 3; ++axis) {
    const double bend = warp.bends ? kMostBend * (box.extent[axis] - 1) : 0;
    for (auto& knot : warp.knots) {
      knot[axis] = warp.bends ? static_cast<float>(random.uniform(-bend, bend)) : 0;
    }
    const double centre = box.origin[axis] + (box.extent[axis] - 1) / 2.0;
    double shift = centre;
    double radius = bend;
    for (int along = 0; along < 3; ++along) {
      const double step = matrix[axis][along] * (is_thick(volume, axis) ? 1 : zoom);
      warp.matrix[axis][along] = static_cast<float>(step);
      shift -= step * (patch.grid.extent[along] - 1) / 2;
      radius += std::abs(step) * (patch.grid.extent[along] - 1) / 2;
    }
    const auto first = static_cast<int>(std::max(std::floor(centre - radius), 0.0));
    const auto last = static_cast<int>(std::min(std::ceil(centre + radius), volume.extent[axis] - 1.0));
    patch.source.origin[axis] = first;
    patch.source.extent[axis] = warp.source[axis] = last - first + 1;
    warp.shift[axis] = static_cast<float>(shift - first);
  }
}

Intensity draw_intensity(const Volume::Values& values, const TrainConfig& config, Random& random) {
  const auto happens = [&](Augment kind, double chance) {
    return config.augments(kind) && random.chance(chance);
  };
  Intensity change{
      .low = values.low, .span = values.high - values.low, .kept_channels = values.uniform_channels};
  if (happens(Augment::blur, 0.2)) change.blur = static_cast<float>(random.uniform(0, 1.0 / 7));
  if (happens(Augment::gamma, 0.3) && change.span > 0) {
    change.gamma = static_cast<float>(factor_up_to(1.4, random));
  }
  if (happens(Augment::gain, 0.5)) {
    change.gain = static_cast<float>(factor_up_to(1.3, random));
    change.offset = static_cast<float>(values.deviation * random.uniform(-0.25, 0.25));
  }
  if (happens(Augment::noise, 0.2)) {
    change.noise = static_cast<float>(values.deviation * random.uniform(0, 0.2));
  }
  return change;
}

}  // namespace

double finest_spacing(const Extent& extent, const Spacing& spacing) {
  double finest = INFINITY;
  for (int axis = 0; axis < 3; ++axis) finest = extent[axis] > 1 ? std::min(finest, spacing[axis]) : finest;
  return finest;
}

bool can_turn(const Extent& extent, const Spacing& spacing, const AxisFlags& periodic, int a, int b) {
  return std::abs(spacing[a] / spacing[b] - 1) < 0.01 && periodic[a] == periodic[b] && extent[a] > 1 &&
         extent[b] > 1;
}

Patch augmented(const Volume& volume, const Box& box, const Grid& grid, const std::array<bool, 3>& periodic,
                const TrainConfig& config, bool may_warp, Random& random) {
  Patch patch{.source = box, .grid = grid, .intensity = draw_intensity(volume.values, config, random)};
  const TrainConfig plain;
  // The plan of a run that warps takes every patch through a warp, which may be the identity.
  if (config.warps()) draw_warp(patch, volume, periodic, may_warp ? config : plain, random);
  return patch;
}

std::vector<Extent> turned_grids(Extent box, const TrainConfig& config) {
  if (!config.augments(Augment::turn)) return {box};
  std::vector<Extent> grids;
  std::ranges::sort(box);
  do {
    grids.push_back(box);
  } while (std::ranges::next_permutation(box).found);
  return grids;
}

Extent largest_source(const Volume& volume, const Extent& box, const TrainConfig& config) {
  if (!config.augments(Augment::rotate) && !config.augments(Augment::scale) &&
      !config.augments(Augment::elastic)) {
    return box;
  }
  const Spacing spacing = spacing_of(volume);
  const double diagonal = std::hypot(box[0] * spacing[0], box[1] * spacing[1], box[2] * spacing[2]);
  Extent source{};
  for (int axis = 0; axis < 3; ++axis) {
    const double length = config.augments(Augment::rotate) ? diagonal / spacing[axis] : box[axis];
    source[axis] = static_cast<int>(std::min<double>(
        config.zoom.value_or(kUsualZoom) * length + 2 * kMostBend * box[axis] + 3, volume.extent[axis]));
  }
  return source;
}

}  // namespace ag
