#include "planner/tile_cost.h"

#include "data/resampling.h"
#include "graph/nodes/copy.h"

namespace ag {
namespace {

// In nanoseconds of one core.
constexpr double kPerMultiplyAdd = 1.0 / 90;
constexpr double kPerLayerVoxel = 2;
constexpr double kPerWindowValue = 1.5;  // to convert, scale and connect it
constexpr double kPerLayerCall = 4000;
constexpr double kPerRow = 60;
constexpr double kPerStoredByte = 2;

constexpr int kLeastStep = 8;

// How far the chunks reach that a stretch touches, at worst.
double touched(int64_t stretch, int grain, int length) {
  return static_cast<double>(
      std::min(round_up<int64_t>(stretch + grain - 1, grain), round_up<int64_t>(length, grain)));
}

Extent halo_in_whole_cells(const Network& network) {
  Extent halo = network.reach();
  for (int axis = 0; axis < 3; ++axis) halo[axis] = round_up(halo[axis], network.cell()[axis]);
  return halo;
}

}  // namespace

Tiling tiling_of(const Network& network) {
  return {network.reach(), network.cell(), network.config().periodic()};
}

Tiling tiling_of(const Network& network, const Volume& volume) {
  Tiling tiling = tiling_of(network);
  tiling.periodic = volume.grid_of({.extent = volume.extent}, tiling.periodic).periodic;
  return tiling;
}

Capacity tile_capacity(const Network& network, const Tiling& tiling, const Partition& partition, int overlap,
                       const AxisFlags& flips, const std::optional<Extent>& seen) {
  const Extent volume = seen.value_or(partition.volume);
  const Resampling to_model{partition.volume, volume, tiling.periodic};
  // Axes do not affect one another, so a walk down the diagonal meets every length.
  const Extent counts = partition.counts();
  PerGrid<Extent> longest;
  for (int i = 0; i < std::ranges::max(counts); ++i) {
    const Box box =
        partition.at({std::min(i, counts[0] - 1), std::min(i, counts[1] - 1), std::min(i, counts[2] - 1)});
    for (const Box& kept : OutputsOnFile::boxes_for(to_model, grown(box, overlap, partition.volume))) {
      for (const AxisFlags& axes : {AxisFlags{}, flips}) {
        const Tile tile = tiling.around(mirrored_box(kept, volume, axes), volume);
        const auto grids = network.grids({tile.window.extent, tile.periodic}, tile.kept);
        std::ranges::transform(longest.all, grids.all, longest.all.begin(),
                               [](const Extent& most, const Grid& grid) {
                                 return enclosing(std::array{most, grid.extent});
                               });
      }
    }
  }
  Capacity capacity{};
  std::ranges::transform(longest.all, capacity.all.begin(),
                         [](const Extent& extent) { return voxel_count(extent); });
  return capacity;
}

TileChooser::TileChooser(const Network& network, const Terms& terms)
    : tiling_(tiling_of(network)), halo_(halo_in_whole_cells(network)), terms_(terms) {
  add_pass(network, terms.trimmed);
}

void TileChooser::add_pass(const Network& network, bool trimmed) {
  const Extent halo = halo_in_whole_cells(network);
  const size_t earlier_stages = stages_.size();
  const auto [graph, placements] = network.graph_for(Purpose::trimmed_inference);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.kind->role() != Role::kernel || node.as<nodes::Copy>()) continue;
    // Planes and rows that are not needed are left out, but a row is as long as its grid's.
    const Extent& cell = node.shape.cell;
    const Extent needed = placements[id].needed.value();
    const std::optional<Extent>& margin = network.grid_table()[placements[id].grid].margin;
    const Extent computed{needed[0] * cell[0], needed[1] * cell[1],
                          margin ? (*margin)[2] * cell[2] : halo[2]};
    stages_.push_back({trimmed ? computed : halo,
                       (kPerLayerVoxel + kPerMultiplyAdd * static_cast<double>(node.kind->cost())) /
                           static_cast<double>(voxel_count(cell))});
  }
  tile_nanoseconds_ +=
      kPerLayerCall * static_cast<double>(stages_.size() - earlier_stages + 20) * terms_.workers.threads;
  stages_.push_back({halo, kPerWindowValue * (1 + network.inputs())});
  ++passes_;
}

std::vector<int> TileChooser::sizes_along(int axis, int length) const {
  const int step = std::max(tiling_.cell[axis], kLeastStep);
  std::vector<int> sizes{length};
  // Tiles much thinner than their halos would take for ever.
  for (int count = 2; sizes.back() > std::max(step, tiling_.halo[axis] / 2); count += 1 + count / 6) {
    if (const int size = round_up((length - 1) / count + 1, step); size < sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

Extent TileChooser::window_of(const Extent& size, const Extent& volume) const {
  Extent window{};
  for (int axis = 0; axis < 3; ++axis) {
    const int sides = tiling_.periodic[axis] || int64_t{2} * size[axis] < volume[axis] ? 2 : 1;
    window[axis] =
        static_cast<int>(std::min<int64_t>(int64_t{size[axis]} + sides * halo_[axis], volume[axis]));
  }
  return window;
}

double TileChooser::computing(const Extent& volume, const Extent& counts) const {
  double nanoseconds = 0;
  for (const Stage& stage : stages_) {
    double voxels = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const int cuts = counts[axis] - (tiling_.periodic[axis] && counts[axis] > 1 ? 0 : 1);
      voxels *=
          std::min(volume[axis] + 2.0 * cuts * stage.margin[axis], double{1} * volume[axis] * counts[axis]);
    }
    nanoseconds += voxels * stage.nanoseconds;
  }
  return nanoseconds;
}

TileChoice TileChooser::assess(const FileShape& shape, const Extent& size) const {
  const Extent& volume = shape.extent;
  const Extent counts = Partition{volume, size}.counts();
  const Extent window = window_of(size, volume);
  const auto tiles = static_cast<double>(voxel_count(counts));
  const Workers& workers = terms_.workers;

  // A cache may hold nothing, the chunks of the tiles in hand, which follow one another along x and then y,
  // or those of a whole layer of tiles. The more it holds, the fewer are decompressed twice.
  struct Caching {
    double bytes = 0;
    double decoded = 0;  // for each tile
  };
  std::array<Caching, 3> cachings{};
  for (const auto& [grain, bytes] : shape.stores) {
    const auto along = [&, &grain = grain](int axis, int64_t stretch) {
      return touched(stretch, grain[axis], volume[axis]);
    };
    const double depth = static_cast<double>(bytes) * along(0, window[0]);
    cachings[0].decoded += depth * along(1, window[1]) * along(2, window[2]) * terms_.views;
    cachings[1].bytes += depth * along(1, window[1] + int64_t{workers.count} / counts[2] * size[1]) *
                         along(2, window[2] + int64_t{workers.count} * size[2]);
    cachings[1].decoded += depth * (grain[1] >= volume[1] ? size[1] : along(1, window[1])) * size[2];
    cachings[2].bytes += static_cast<double>(bytes) * along(0, int64_t{window[0]} + size[0]) *
                         along(1, volume[1]) * along(2, volume[2]);
    cachings[2].decoded += static_cast<double>(bytes * voxel_count(size));
  }
  const double buffers = terms_.host_bytes * static_cast<double>(voxel_count(window));
  const bool fits = buffers <= terms_.host_memory && voxel_count(window) <= terms_.most_voxels;
  const auto finer_voxels = static_cast<double>((shape.fineness - 1) * voxel_count(window) * terms_.views);
  const auto reading = [&](const Caching& caching) {
    if (caching.bytes > 0 && buffers + caching.bytes > terms_.host_memory) return double{INFINITY};
    return passes_ * tiles * (kPerStoredByte * caching.decoded + kPerWindowValue * finer_voxels) +
           kPerFreshByte * caching.bytes / terms_.volumes;
  };
  const Caching caching = *std::ranges::min_element(cachings, {}, reading);

  const double work = computing(volume, counts) * terms_.views * terms_.cores / terms_.speed +
                      reading(caching) +
                      tiles * (tile_nanoseconds_ + kPerRow * passes_ * window[0] * window[1]) * terms_.views +
                      (buffers <= terms_.kept_bytes ? 0 : kPerFreshByte * buffers / terms_.volumes);
  // Threads that share a tile wait for one another; workers wait for the last of them; a lone one waits for
  // the disk.
  const double jobs = tiles * terms_.volumes;
  const double lanes = std::max(terms_.cores / workers.threads, 1) * terms_.ranks;
  const double waiting = (workers.threads > 1 ? 1.15 : 1) * (1 + (lanes - 1) / jobs) *
                         (workers.count == 1 && jobs > 1 ? 1.2 : 1);
  return {size, fits ? work * waiting : INFINITY, static_cast<size_t>(caching.bytes)};
}

TileChoice TileChooser::best(const FileShape& shape) const {
  const std::array sizes{sizes_along(0, shape.extent[0]), sizes_along(1, shape.extent[1]),
                         sizes_along(2, shape.extent[2])};
  TileChoice best{.size = {sizes[0].back(), sizes[1].back(), sizes[2].back()}};
  for (const int z : sizes[0]) {
    for (const int y : sizes[1]) {
      for (const int x : sizes[2]) {
        if (const TileChoice choice = assess(shape, {z, y, x}); choice.nanoseconds < best.nanoseconds)
          best = choice;
      }
    }
  }
  return best;
}

}  // namespace ag
