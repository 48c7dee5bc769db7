// Sizes a forward plan to the memory that there is.
#pragma once

#include <optional>
#include <span>

#include "data/tiles.h"
#include "model/runtime.h"

namespace ag {

struct TiledPlan {
  Tiling tiling;
  Capacity capacity;
};

TiledPlan tiles_of(const Network& network, std::span<const Extent> volumes, const Extent& size);

// The largest tiles, or else the forced ones, with which a Prediction fits in `memory`.
TiledPlan fit_tiles(const Runtime& runtime, Head head, std::span<const Extent> volumes,
                    const std::optional<Extent>& forced, size_t memory);

}  // namespace ag
