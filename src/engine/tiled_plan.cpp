#include "engine/tiled_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "engine/feeder.h"
#include "model/inference.h"

namespace ag {

TiledPlan tiles_of(const Network& network, std::span<const Extent> volumes, const Extent& size) {
  const Tiling tiling{size, network.reach(), network.cell(), network.config.periodic()};
  std::vector<Extent> windows;
  for (const Extent& volume : volumes) windows.push_back(tiling.largest_window(volume));
  return {tiling, network.capacity(windows)};
}

TiledPlan fit_tiles(const Runtime& runtime, Head head, std::span<const Extent> volumes,
                    const std::optional<Extent>& forced, size_t memory) {
  for (Extent size = forced.value_or(patch_within(volumes, kMostGridVoxels / 2));;) {
    const TiledPlan plan = tiles_of(runtime.network(), volumes, size);
    const size_t needed = runtime.memory_needed([&](Runtime& trial) {
      Prediction(trial, plan.capacity, head);
    }) + Feeder(runtime, plan.capacity[0], 0).staging_bytes();
    if (needed <= memory) return plan;
    // Tiles much thinner than their halos would take for ever.
    if (forced || std::ranges::max(size) <= std::ranges::max(plan.tiling.halo) / 2 || !halve_longest(size)) {
      refuse("tiles of {} need {} of memory, and {} is left; raise --memory", describe(size),
             describe_bytes(needed), describe_bytes(memory));
    }
  }
}

}  // namespace ag
