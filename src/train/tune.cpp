#include "train/tune.h"

#include "compile/dry_run.h"
#include "compile/inference.h"
#include "config/writer.h"
#include "device/feeder.h"
#include "planner/tile_cost.h"

namespace ag {
namespace {

// The whole grid, and ever smaller tiles until they are mostly halo.
std::vector<Extent> tile_candidates(const Extent& volume, const Tiling& tiling) {
  constexpr int64_t kLeastVoxels = 1 << 15;
  std::vector<Extent> sizes{volume};
  for (int64_t voxels = voxel_count(volume) / 2; voxels >= kLeastVoxels; voxels /= 2) {
    Extent size = patch_within({&volume, 1}, voxels);
    for (int axis = 0; axis < 3; ++axis)
      size[axis] = std::min(round_up(size[axis], tiling.cell[axis]), volume[axis]);
    if (std::ranges::max(size) < 2 * std::ranges::max(tiling.halo)) break;
    if (size != sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

ConfigLine line_of(const Config& config, const std::string& key) {
  const std::vector<ConfigLine> lines = lines_of(config, ".");
  return *std::ranges::find(lines, key, &ConfigLine::key);
}

}  // namespace

Tuning tune(const Model& model, const Block& block, Runtime& like, size_t memory,
            const std::function<double(const std::function<void()>&)>& median_ms) {
  const auto time = [&](const Config& config) -> double {
    Runtime runtime(like.backend(), Network(config.model, model.inputs, model.outputs), like.element());
    runtime.write(runtime.weights(), model.parameters);
    const Tiling tiling = tiling_of(runtime.network());
    const Partition tiles{block.extent, config.tile.value_or(block.extent)};
    const Capacity capacity = tile_capacity(runtime.network(), tiling, tiles);
    const Prediction::Form form{.head = config.head(), .trimmed = tiles.count() > 1};
    if (memory_needed(runtime.network(), runtime.element(),
                      [&](Runtime& trial) { Prediction(trial, capacity, form); }) > memory)
      return NAN;
    Prediction prediction(runtime, capacity, form);
    Feeder feeder(runtime, capacity.finest(), 0);
    Block window;
    return median_ms([&] {
      for (int64_t i = 0; i < tiles.count(); ++i) {
        const Tile tile = tiling.around(tiles.at(i), block.extent);
        read_window(tile, block.extent, {}, window,
                    [&](const Box& box, Block& part) { part.crop(block, box); });
        window.target = {};
        prediction.run(feeder.sample(window, {}, tile));
      }
    });
  };

  Tuning tuning;
  Config best = model.config;
  const auto choose = [&](const std::string& key, std::span<const Config> configs) {
    double least = INFINITY;
    for (const Config& config : configs) {
      const double ms =
          tuning.candidates.emplace_back(Candidate{key, line_of(config, key).value, time(config)}).median_ms;
      if (ms < least) std::tie(least, best) = std::tie(ms, config);
    }
  };
  std::vector<Config> configs;
  for (const Extent& size : tile_candidates(block.extent, tiling_of(model.network())))
    configs.emplace_back(best).tile = size;
  choose("tune.tile", configs);

  best.model.order = model.network().orders();
  for (size_t i = 0; i < best.model.order.size(); ++i) {
    configs.clear();
    for (const Order order : {Order::gather, Order::multiply})
      configs.emplace_back(best).model.order[i] = order;
    choose("tune.order", configs);
  }
  tuning.config_lines = format_lines(std::array{line_of(best, "tune.order"), line_of(best, "tune.tile")});
  return tuning;
}

}  // namespace ag
