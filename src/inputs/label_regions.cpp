#include "inputs/label_regions.h"

#include <bitset>

#include "base/parallel.h"
#include "data/components.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr int16_t kUnlisted = -1;

// Each voxel's place in a list of labels.
struct LabelMap {
  int16_t& at(const Extent& p) { return indices[math::flat_index(extent, p[0], p[1], p[2])]; }
  bool holds(const Extent& p) const {
    return std::ranges::min(p) >= 0 && p[0] < extent[0] && p[1] < extent[1] && p[2] < extent[2];
  }

  Extent extent;
  std::vector<int16_t> indices;
};

template <class Body>
void for_each_position(const Extent& first, const Extent& end, const Extent& step, const Body& body) {
  for (int z = first[0]; z < end[0]; z += step[0]) {
    for (int y = first[1]; y < end[1]; y += step[1]) {
      for (int x = first[2]; x < end[2]; x += step[2]) body(Extent{z, y, x});
    }
  }
}

// Takes every few voxels of a large volume, and adds their input to the regions.
LabelMap read_map(const Volume& volume, std::span<const double> labels, std::vector<LabelRegion>& regions) {
  constexpr int64_t kMostMapVoxels = 1 << 20;
  LabelMap map{volume.extent};
  Extent step{1, 1, 1};
  while (voxel_count(map.extent) > kMostMapVoxels) {
    const auto axis = std::ranges::max_element(map.extent) - map.extent.begin();
    map.extent[axis] = static_cast<int>(ceil_div(volume.extent[axis], step[axis] *= 2));
  }
  map.indices.assign(voxel_count(map.extent), kUnlisted);
  const auto add = [&](const Box& box, const Block& block) {
    std::vector<int16_t> places;  // in `labels`, of the block's own
    for (const int64_t label : block.labels) {
      const auto place = std::ranges::find(labels, static_cast<double>(label)) - labels.begin();
      places.push_back(static_cast<int16_t>(place == std::ssize(labels) ? kUnlisted : place));
    }
    const Extent& origin = box.origin;
    Extent first{};
    for (int axis = 0; axis < 3; ++axis) first[axis] = (step[axis] - origin[axis] % step[axis]) % step[axis];
    for_each_position(first, box.extent, step, [&](const Extent& p) {
      const int64_t v = math::flat_index(box.extent, p[0], p[1], p[2]);
      const int16_t index = block.is_counted(v) ? places[static_cast<int>(*block.target.at(v))] : kUnlisted;
      if (index == kUnlisted) return;
      map.at({(origin[0] + p[0]) / step[0], (origin[1] + p[1]) / step[1], (origin[2] + p[2]) / step[2]}) =
          index;
      std::vector<Moments>& input = regions[index].input;
      input.resize(block.input.count);
      for (size_t c = 0; c < input.size(); ++c) input[c] += {.count = 1, .mean = block.input.at(v)[c]};
    });
  };
  const Pieces pieces(volume);
  for (int64_t group = 0; group < pieces.groups(); ++group) pieces.read(group, Parts::target, add);
  return map;
}

void measure_shapes(LabelMap& map, std::span<const double> labels, std::vector<LabelRegion>& regions) {
  for_each_position({}, map.extent, {1, 1, 1}, [&](const Extent& p) {
    const int16_t index = map.at(p);
    if (index == kUnlisted) return;
    LabelRegion& region = regions[index];
    bool is_interior = true;
    for (int axis = 0; axis < 3; ++axis) {
      region.centre.at(axis) += (p[axis] + 0.5) / map.extent[axis];
      for (const int side : {-1, 1}) {
        Extent neighbour = p;
        neighbour[axis] += side;
        if (!map.holds(neighbour) || map.at(neighbour) == index) continue;
        is_interior = false;
        if (map.at(neighbour) != kUnlisted) region.touches.insert(labels[map.at(neighbour)]);
      }
    }
    region.voxels += 1;
    region.interior += is_interior ? 1 : 0;
  });
  for (LabelRegion& region : regions) {
    for (double& sum : region.centre) sum /= std::max(region.voxels, 1.0);
  }
}

// Returns the number of slices along each axis that have several labels.
std::array<int, 3> measure_slices(LabelMap& map, std::vector<LabelRegion>& regions) {
  std::array<int, 3> mixed{};
  std::vector<int> short_axes(regions.size());  // along which each stops short of an end
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<std::bitset<kMostRecurringClasses>> slices(map.extent[axis]);
    for_each_position({}, map.extent, {1, 1, 1}, [&](const Extent& p) {
      if (map.at(p) != kUnlisted) slices[p[axis]].set(map.at(p));
    });
    for (const auto& slice : slices) mixed.at(axis) += slice.count() > 1 ? 1 : 0;
    for (size_t i = 0; i < regions.size(); ++i) {
      for (const auto& slice : slices) {
        if (slice[i]) ++(slice.count() > 1 ? regions[i].shared_slices : regions[i].filled_slices).at(axis);
      }
      short_axes[i] += slices.front()[i] && slices.back()[i] ? 0 : 1;
      regions[i].is_layer = short_axes[i] <= 1;
    }
  }
  return mixed;
}

// Voxels that only share a corner are connected, since a coarser grid makes thin parts thinner.
void measure_largest_pieces(const LabelMap& map, std::vector<LabelRegion>& regions) {
  const Box all{.extent = map.extent};
  const LabelRuns runs = find_runs(map.indices, all, kUnlisted);
  const TilePieces found = measure_pieces(runs, number_pieces(runs, Connectivity::corners), all);
  for (const Component& piece : found.pieces) {
    double& largest = regions[piece.label].largest_piece;
    largest = std::max(largest, static_cast<double>(piece.voxels));
  }
}

Volume middle_of(const Volume& volume, int64_t most_voxels) {
  Box middle{.extent = clipped(patch_within({&volume.extent, 1}, most_voxels), volume.extent)};
  for (int axis = 0; axis < 3; ++axis) middle.origin[axis] = (volume.extent[axis] - middle.extent[axis]) / 2;
  return volume.cropped(middle);
}

}  // namespace

Moments VolumeRegions::input(size_t channel) const {
  Moments all;
  for (const auto& [label, region] : regions) all += region.input[channel];
  return all;
}

std::vector<VolumeRegions> find_regions(std::span<const Volume* const> volumes,
                                        std::span<const double> labels, int inputs, int64_t least_volumes) {
  constexpr int64_t kMostVolumes = 24;
  constexpr int64_t kMostValues = 1 << 27;
  const int64_t most_voxels = kMostValues / inputs;
  const int64_t largest = std::ranges::max(volumes, {}, &Volume::voxels)->voxels();
  const int64_t count =
      std::min(std::clamp(most_voxels / largest, least_volumes, kMostVolumes), std::ssize(volumes));
  std::vector<VolumeRegions> found(count);
  parallel_for(count, [&](int64_t i) {
    const Volume& volume = *volumes[i * std::ssize(volumes) / count];
    std::vector<LabelRegion> regions(labels.size());
    LabelMap map = read_map(middle_of(volume, most_voxels), labels, regions);
    measure_shapes(map, labels, regions);
    found[i] = {.mixed_slices = measure_slices(map, regions)};
    measure_largest_pieces(map, regions);
    for (size_t k = 0; k < labels.size(); ++k) {
      if (regions[k].voxels > 0) found[i].regions[labels[k]] = regions[k];
    }
  });
  return found;
}

}  // namespace ag
