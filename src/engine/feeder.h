#pragma once

#include "data/volume.h"
#include "model/runtime.h"

namespace ag {

// Makes host volumes readable by a back end, as samples.
class Feeder {
 public:
  Feeder(const Runtime& runtime, std::span<const Volume> volumes);

  Sample sample(size_t volume, const Box& box) const;

 private:
  std::array<bool, 3> periodic_;
  std::vector<std::shared_ptr<const void>> mirrors_;
  std::vector<VolumeView> views_;
};

}  // namespace ag
