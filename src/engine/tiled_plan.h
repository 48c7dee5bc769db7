// Sizes a forward plan to the memory that there is.
#pragma once

#include <optional>
#include <span>

#include "data/tiles.h"
#include "model/runtime.h"

namespace ag {

struct TiledPlan {
  Tiling tiling;
  int64_t capacity;
};

TiledPlan tiles_of(const Network& network, std::span<const Extent> volumes, const Extent& size);

// The largest tiles, or else the forced ones, for which what `build` makes of their capacity fits in
// `memory`.
TiledPlan fit_tiles(const Runtime& runtime, std::span<const Extent> volumes,
                    const std::optional<Extent>& forced, size_t memory, int target_channels,
                    const std::function<void(Runtime&, int64_t)>& build);

}  // namespace ag
