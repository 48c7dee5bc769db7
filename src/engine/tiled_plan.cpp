#include "engine/tiled_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace ag {

TiledPlan fit_tiles(const Runtime& runtime, std::span<const Extent> volumes,
                    const std::optional<Extent>& forced, size_t memory,
                    const std::function<void(Runtime&, int64_t)>& build) {
  const Network& network = runtime.network();
  const int reach = network.reach();
  Tiling tiling{.size = forced.value_or(enclosing(volumes)),
                .halo = {reach, reach, reach},
                .periodic = network.periodic()};
  while (true) {
    int64_t capacity = 1;
    for (const Extent& volume : volumes) capacity = std::max(capacity, tiling.capacity(volume));
    const size_t needed = runtime.memory_needed([&](Runtime& trial) { build(trial, capacity); });
    if (needed <= memory) return {tiling, capacity};
    // Tiles much thinner than their halos would take for ever.
    if (forced || std::ranges::max(tiling.size) <= reach || !halve_longest(tiling.size)) {
      refuse("tiles of {} need {} of memory, and {} is left; raise --memory", describe(tiling.size),
             describe_bytes(needed), describe_bytes(memory));
    }
  }
}

}  // namespace ag
