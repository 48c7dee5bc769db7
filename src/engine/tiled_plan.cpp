#include "engine/tiled_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "engine/feeder.h"

namespace ag {

TiledPlan tiles_of(const Network& network, std::span<const Extent> volumes, const Extent& size) {
  const int reach = network.reach();
  TiledPlan plan{{.size = size, .halo = {reach, reach, reach}, .periodic = network.periodic()}, 1};
  for (const Extent& volume : volumes) plan.capacity = std::max(plan.capacity, plan.tiling.capacity(volume));
  return plan;
}

TiledPlan fit_tiles(const Runtime& runtime, std::span<const Extent> volumes,
                    const std::optional<Extent>& forced, size_t memory, int target_channels,
                    const std::function<void(Runtime&, int64_t)>& build) {
  for (Extent size = forced.value_or(patch_within(volumes, kMostGridVoxels / 2));;) {
    const TiledPlan plan = tiles_of(runtime.network(), volumes, size);
    const size_t needed = runtime.memory_needed([&](Runtime& trial) { build(trial, plan.capacity); }) +
                          Feeder(runtime, plan.capacity, target_channels).staging_bytes();
    if (needed <= memory) return plan;
    // Tiles much thinner than their halos would take for ever.
    if (forced || std::ranges::max(size) <= std::ranges::min(plan.tiling.halo) || !halve_longest(size)) {
      refuse("tiles of {} need {} of memory, and {} is left; raise --memory", describe(size),
             describe_bytes(needed), describe_bytes(memory));
    }
  }
}

}  // namespace ag
