#pragma once

#include <map>

#include "data/augment.h"
#include "model/runtime.h"

namespace ag {

// Makes boxes of host volumes readable by a back end, as samples. A GPU reads volumes that were made resident
// where they are, and is sent each box of any other volume while it works on the box before.
class Feeder {
 public:
  // No box has more than `capacity` voxels.
  Feeder(const Runtime& runtime, int64_t capacity, int target_channels);

  // The device memory that sending boxes takes.
  size_t staging_bytes() const;

  // Copies the volumes to the device if they fit in `memory`, which it lowers, and says whether they did.
  // They must outlive this.
  bool make_resident(std::span<const Volume> volumes, size_t& memory);

  // Valid until the next call.
  Sample sample(const Volume& volume, const Box& box);
  Sample sample(const Volume& volume, const Patch& patch);

 private:
  Sample send(const Volume& volume, const Sample& on_host);

  Backend& backend_;
  std::array<bool, 3> periodic_;
  size_t box_bytes_;
  std::vector<Buffer> mirrors_;
  std::map<const Volume*, VolumeView> resident_;
  Stager stager_;
};

}  // namespace ag
