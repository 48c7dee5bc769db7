#include "experiment/init_regions.h"

#include <bitset>
#include <utility>

#include "base/parallel.h"
#include "data/tiles.h"
#include "experiment/init_sample.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr int8_t kNoLabel = -1;

// Each voxel's place in a list of labels.
struct LabelMap {
  int8_t& at(const Extent& p) { return indices[math::flat_index(extent, p[0], p[1], p[2])]; }
  bool holds(const Extent& p) const {
    return std::ranges::min(p) >= 0 && p[0] < extent[0] && p[1] < extent[1] && p[2] < extent[2];
  }

  Extent extent;
  std::vector<int8_t> indices;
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
LabelMap read_map(const Volume& volume, const DataConfig& data, std::span<const double> labels,
                  std::vector<LabelRegion>& regions) {
  constexpr int64_t kMostMapVoxels = 1 << 20;
  LabelMap map{volume.extent};
  Extent step{1, 1, 1};
  while (voxel_count(map.extent) > kMostMapVoxels) {
    const auto axis = std::ranges::max_element(map.extent) - map.extent.begin();
    map.extent[axis] = static_cast<int>(ceil_div(volume.extent[axis], step[axis] *= 2));
  }
  map.indices.assign(voxel_count(map.extent), kNoLabel);
  for_each_piece(volume, data, [&](const StoredPiece& piece) {
    const Extent& origin = piece.box.origin;
    Extent first{};
    for (int axis = 0; axis < 3; ++axis) first[axis] = (step[axis] - origin[axis] % step[axis]) % step[axis];
    for_each_position(first, piece.box.extent, step, [&](const Extent& p) {
      const int64_t v = math::flat_index(piece.box.extent, p[0], p[1], p[2]);
      const auto index = std::ranges::find(labels, std::round(piece.target[v])) - labels.begin();
      if (index == std::ssize(labels)) return;
      map.at({(origin[0] + p[0]) / step[0], (origin[1] + p[1]) / step[1], (origin[2] + p[2]) / step[2]}) =
          static_cast<int8_t>(index);
      std::vector<Moments>& input = regions[index].input;
      input.resize(piece.block.input.count);
      for (size_t c = 0; c < input.size(); ++c) input[c] += {.count = 1, .mean = piece.block.input.at(v)[c]};
    });
  });
  return map;
}

void measure_shapes(LabelMap& map, std::span<const double> labels, std::vector<LabelRegion>& regions) {
  for_each_position({}, map.extent, {1, 1, 1}, [&](const Extent& p) {
    const int8_t index = map.at(p);
    if (index == kNoLabel) return;
    LabelRegion& region = regions[index];
    bool is_interior = true;
    for (int axis = 0; axis < 3; ++axis) {
      region.centre.at(axis) += (p[axis] + 0.5) / map.extent[axis];
      for (const int side : {-1, 1}) {
        Extent neighbour = p;
        neighbour[axis] += side;
        if (!map.holds(neighbour) || map.at(neighbour) == index) continue;
        is_interior = false;
        if (map.at(neighbour) != kNoLabel) region.touches.insert(labels[map.at(neighbour)]);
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
    std::vector<std::bitset<INT8_MAX>> slices(map.extent[axis]);
    for_each_position({}, map.extent, {1, 1, 1}, [&](const Extent& p) {
      if (map.at(p) != kNoLabel) slices[p[axis]].set(map.at(p));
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

// Empties the map. Voxels that only share a corner are connected, since a coarser grid makes thin parts
// thinner.
void measure_pieces(LabelMap& map, std::vector<LabelRegion>& regions) {
  std::vector<Extent> front;
  for_each_position({}, map.extent, {1, 1, 1}, [&](const Extent& seed) {
    const int8_t index = std::exchange(map.at(seed), kNoLabel);
    if (index == kNoLabel) return;
    double voxels = 0;
    for (front.push_back(seed); !front.empty(); ++voxels) {
      const auto [z, y, x] = front.back();
      front.pop_back();
      for_each_position({z - 1, y - 1, x - 1}, {z + 2, y + 2, x + 2}, {1, 1, 1}, [&](const Extent& p) {
        if (!map.holds(p) || map.at(p) != index) return;
        map.at(p) = kNoLabel;
        front.push_back(p);
      });
    }
    regions[index].largest_piece = std::max(regions[index].largest_piece, voxels);
  });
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

std::vector<VolumeRegions> find_regions(std::span<const Volume> volumes, const DataConfig& data,
                                        std::span<const double> labels, int inputs) {
  constexpr int64_t kMostVolumes = 24;
  const int64_t most_voxels = 4 * kQuickSampleValues / inputs;
  const int64_t largest = std::ranges::max_element(volumes, {}, &Volume::voxels)->voxels();
  const int64_t count =
      std::clamp<int64_t>(most_voxels / largest, 1, std::min(kMostVolumes, std::ssize(volumes)));
  std::vector<VolumeRegions> found(count);
  parallel_for(count, [&](int64_t i) {
    const Volume& volume = volumes[i * std::ssize(volumes) / count];
    std::vector<LabelRegion> regions(labels.size());
    LabelMap map = read_map(middle_of(volume, most_voxels), data, labels, regions);
    measure_shapes(map, labels, regions);
    found[i] = {.mixed_slices = measure_slices(map, regions)};
    measure_pieces(map, regions);
    for (size_t k = 0; k < labels.size(); ++k) {
      if (regions[k].voxels > 0) found[i].regions[labels[k]] = regions[k];
    }
  });
  return found;
}

}  // namespace ag
