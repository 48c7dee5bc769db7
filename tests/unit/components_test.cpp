#include "data/components.h"

#include "base/parallel.h"
#include "data/structures.h"
#include "data/tiles.h"
#include "storage/memory_container.h"
#include "support.h"

namespace ag::test {
namespace {

struct LabelledGrid {
  int64_t index_of(const Extent& p) const { return (int64_t{p[0]} * extent[1] + p[1]) * extent[2] + p[2]; }

  Extent extent;
  AxisFlags periodic{};
  std::vector<int16_t> labels;  // 0 is the background
};

LabelledGrid random_labels(const Extent& extent, double filled, Random& random) {
  LabelledGrid grid{.extent = extent};
  const double repeats = random.pick({0.0, 0.5, 0.95});
  const int classes = random.pick({1, 3});
  for (int16_t label = 0; std::ssize(grid.labels) < voxel_count(extent); grid.labels.push_back(label)) {
    if (!random.chance(repeats))
      label = static_cast<int16_t>(random.chance(filled) ? 1 + random.below(classes) : 0);
  }
  return grid;
}

// The reference: a flood fill from voxel to voxel.
struct Flooded {
  Flooded(const LabelledGrid& grid, Connectivity connectivity) : numbers(grid.labels.size(), -1) {
    const Partition voxels{grid.extent, {1, 1, 1}};
    for (int64_t seed = 0; seed < voxels.count(); ++seed) {
      if (grid.labels[seed] == 0 || numbers[seed] >= 0) continue;
      numbers[seed] = std::ssize(members);
      std::vector<Extent>& reached = members.emplace_back(1, voxels.at(seed).origin);
      for (size_t next = 0; next < reached.size(); ++next) {
        for (int n = 0; n < 27; ++n) {
          const Extent step{n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1};
          bool allowed = connectivity == Connectivity::corners || std::ranges::count(step, 0) == 2;
          Extent p = reached[next];
          for (int axis = 0; axis < 3; ++axis) {
            p[axis] += step[axis];
            if (grid.periodic[axis]) p[axis] = (p[axis] + grid.extent[axis]) % grid.extent[axis];
            allowed = allowed && p[axis] >= 0 && p[axis] < grid.extent[axis];
          }
          const int64_t v = grid.index_of(p);
          if (!allowed || numbers[v] >= 0 || grid.labels[v] != grid.labels[seed]) continue;
          numbers[v] = numbers[seed];
          reached.push_back(p);
        }
      }
    }
  }

  bool agrees_with(std::span<const Component> found, const LabelledGrid& grid) const {
    return std::ranges::equal(found, members, [&](const Component& component, const auto& voxels) {
      bool same = component.voxels == std::ssize(voxels) && component.first == voxels.front() &&
                  component.label == grid.labels[grid.index_of(voxels.front())];
      for (int axis = 0; axis < 3; ++axis) {
        const auto [low, high] = std::ranges::minmax(voxels, {}, [&](const Extent& p) { return p[axis]; });
        double sum = 0;
        for (const Extent& p : voxels) sum += p[axis];
        same = same && component.box.origin[axis] == low[axis] &&
               component.box.extent[axis] == high[axis] - low[axis] + 1 &&
               component.centroid()[axis] == sum / static_cast<double>(voxels.size());
      }
      return same;
    });
  }

  std::vector<int64_t> numbers;
  std::vector<std::vector<Extent>> members;
};

// Boxes that need not line up with their neighbours.
void cut_at_random(const Box& box, int cuts, Random& random, std::vector<Box>& boxes) {
  const int axis = random.below(3);
  if (cuts == 0) return boxes.push_back(box);
  if (box.extent[axis] == 1) return cut_at_random(box, cuts - 1, random, boxes);
  Box low = box;
  Box high = box;
  low.extent[axis] = 1 + random.below(box.extent[axis] - 1);
  high.origin[axis] += low.extent[axis];
  high.extent[axis] -= low.extent[axis];
  for (const Box& half : {low, high}) cut_at_random(half, cuts - 1, random, boxes);
}

LabelRuns runs_in_tile(const LabelledGrid& grid, const Box& box) {
  std::vector<int16_t> labels(voxel_count(box.extent));
  copy_box(grid.labels.data(), grid.extent, box, labels.data(), box.extent, {}, 1);
  return find_runs(labels, box, 0);
}

TEST_CASE("components are those of a flood fill, for any tiles in any order") {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    const Extent extent{1 + random.below(7), 1 + random.below(8), 1 + random.below(30)};
    LabelledGrid grid = random_labels(extent, random.pick({0.0, 0.08, 0.2, 0.4, 1.0}), random);
    for (bool& wraps : grid.periodic) wraps = random.chance(0.4);
    const Connectivity connectivity = random.pick({Connectivity::faces, Connectivity::corners});
    std::vector<Box> tiles;
    cut_at_random({.extent = extent}, random.below(7), random, tiles);

    ComponentJoiner joiner(extent, grid.periodic, connectivity);
    for (const size_t i : random.permutation(tiles.size())) {
      const LabelRuns runs = runs_in_tile(grid, tiles[i]);
      joiner.add(unpack<TilePieces>(pack(measure_pieces(runs, number_pieces(runs, connectivity), tiles[i]))));
    }
    const Components found = std::move(joiner).finish();
    std::vector<int64_t> numbers(grid.labels.size(), -1);
    for (const Box& tile : tiles) {
      const LabelRuns runs = runs_in_tile(grid, tile);
      const std::vector<int> pieces = number_pieces(runs, connectivity);
      for (size_t i = 0; i < runs.size(); ++i) {
        std::fill_n(numbers.begin() + offset_in({.extent = extent}, runs[i]), runs[i].length(),
                    found.of_pieces(tile)[pieces[i]]);
      }
    }
    const Flooded expected(grid, connectivity);
    CHECK(expected.agrees_with(found.list, grid));
    CHECK((numbers == expected.numbers));
  }
}

TEST_CASE("a joiner lets go of a tile's border once the tiles around it have come") {
  const Partition tiles{{160, 32, 32}, {16, 16, 16}};
  const LabelledGrid grid{.extent = tiles.volume,
                          .labels = std::vector<int16_t>(voxel_count(tiles.volume), 1)};
  ComponentJoiner joiner(grid.extent, {false, true, true}, Connectivity::corners);
  size_t most_bytes = 0;
  size_t border_bytes = 0;
  for (int64_t i = 0; i < tiles.count(); ++i) {
    const LabelRuns runs = runs_in_tile(grid, tiles.at(i));
    border_bytes += std::span(runs).size_bytes();
    joiner.add(measure_pieces(runs, number_pieces(runs, Connectivity::corners), tiles.at(i)));
    most_bytes = std::max(most_bytes, joiner.bytes());
  }
  CHECK(most_bytes < border_bytes / 3);
  CHECK(std::move(joiner).finish().list.size() == 1);
}

TEST_CASE("a volume's structures leave out the background and the unlabelled voxels") {
  Random random{1};
  LabelledGrid grid = random_labels({9, 200, 170}, 0.03, random);
  grid.periodic[2] = true;
  std::vector<int16_t> stored = grid.labels;
  for (int16_t& label : stored) label = static_cast<int16_t>(label > 0 ? 7 * label : random.pick({0, 99}));
  for (int16_t& label : grid.labels) label *= 7;
  storage::MemoryContainer arrays("scan");
  const storage::Shape shape{9, 200, 170};
  arrays.add("raw", {.first = grid.labels.data(), .type = {storage::Number::int16}, .shape = shape});
  arrays.add("label", {.first = stored.data(), .type = {storage::Number::int16}, .shape = shape});
  Config config;
  config.data.ignore_label = 99;
  config.model.boundary[2] = Boundary::periodic;
  storage::BlockCache cache(0);
  const Reading reading{config, cache, true};
  const Volume volume = volume_of(std::make_shared<const VolumeFile>(arrays, reading), 0, config.data);
  const ThreadScope threads(2);
  const std::vector<Component> structures = structures_of(volume, config);
  CHECK(structures.size() > 100);
  CHECK(Flooded(grid, Connectivity::corners).agrees_with(structures, grid));
}

}  // namespace
}  // namespace ag::test
