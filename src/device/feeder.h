#pragma once

#include <map>

#include "compile/runtime.h"
#include "data/augment.h"
#include "data/tiles.h"

namespace ag {

// Makes boxes of host blocks readable by a back end, as samples. A GPU reads blocks that were made resident
// where they are, and is sent each box of any other block while it works on the box before.
class Feeder {
 public:
  // No box has more than `capacity` voxels.
  Feeder(Backend& backend, int inputs, int64_t capacity, int target_channels);
  Feeder(const Runtime& runtime, int64_t capacity, int target_channels)
      : Feeder(runtime.backend(), runtime.network().inputs(), capacity, target_channels) {}

  // The device memory that sending boxes takes. A GPU takes as much again on the host.
  size_t staging_bytes() const;

  // Copies the blocks to the device if they fit in `memory`, which it lowers, and says whether they did. They
  // must outlive this.
  bool make_resident(std::span<const Block* const> blocks, size_t& memory);

  // Valid until the next call. The patch's source, or the tile's window, starts at `origin` in the block.
  Sample sample(const Block& block, const Box& box);
  Sample sample(const Block& block, const Extent& origin, const Patch& patch);
  Sample sample(const Block& block, const Extent& origin, const Tile& tile);

 private:
  VolumeView send(const Block& block, const Box& box);

  Backend& backend_;
  size_t box_bytes_;
  std::vector<Buffer> mirrors_;
  std::map<const Block*, VolumeView> resident_;
  Stager stager_;
};

}  // namespace ag
