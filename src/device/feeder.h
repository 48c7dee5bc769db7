#pragma once

#include <map>

#include "compile/runtime.h"
#include "data/augment.h"
#include "data/tiles.h"

namespace ag {

// Makes boxes of host blocks, and of resident volumes, readable by a back end, as samples. A GPU is sent each
// box of a block while it works on the box before.
class Feeder {
 public:
  // No box has more than `capacity` voxels.
  Feeder(Backend& backend, int inputs, int64_t capacity, int target_channels);
  Feeder(const Runtime& runtime, int64_t capacity, int target_channels)
      : Feeder(runtime.backend(), runtime.network().inputs(), capacity, target_channels) {}

  // The device memory that sending boxes takes. A GPU takes as much again on the host.
  size_t staging_bytes() const;

  // What the volume would take of the back end's memory.
  size_t resident_bytes(const Volume& volume) const;

  // Puts the whole volume in the back end's memory. `read` gives boxes of it as the model sees them, which
  // must all have a mask or all have none. The volume must stay where it is.
  void make_resident(const Volume& volume, const std::function<void(const Box&, Block&)>& read);
  bool is_resident(const Volume& volume) const { return resident_.contains(&volume); }

  // Valid until the next call.
  Sample sample(const Block& block, const Box& box);
  Sample sample(const Volume& resident, const Box& box) const;

  // The patch's source, or the tile's window, starts at `origin` in the block or the resident volume.
  template <class Source>
  Sample sample(const Source& source, const Extent& origin, const Patch& patch) {
    return warped(sample(source, Box{origin, patch.source.extent}), patch);
  }
  template <class Source>
  Sample sample(const Source& source, const Extent& origin, const Tile& tile) {
    return windowed(sample(source, Box{origin, tile.window.extent}), tile);
  }

 private:
  static Sample warped(Sample sample, const Patch& patch);
  static Sample windowed(Sample sample, const Tile& tile);
  VolumeView send(const Block& block, const Box& box);

  Backend& backend_;
  int64_t capacity_;
  int input_pitch_;
  int target_pitch_;
  std::vector<Buffer> buffers_;
  std::map<const Volume*, VolumeView> resident_;
  Stager stager_;
};

}  // namespace ag
