#pragma once

#include "data/volume.h"

namespace ag {

// Chooses what training sees. Draw n depends on the seed and n alone.
class Sampler {
 public:
  struct Draw {
    size_t volume;
    Box box;
    uint64_t random_key;
  };

  Sampler(std::span<const Volume> volumes, const Extent& patch, uint64_t seed)
      : volumes_(volumes), patch_(patch), seed_(seed) {}

  Draw draw(int64_t number);

  // Of the largest draw, and of the average one.
  int64_t most_voxels() const;
  int64_t mean_voxels() const;

 private:
  std::span<const Volume> volumes_;
  Extent patch_;
  uint64_t seed_;
  uint64_t epoch_ = UINT64_MAX;
  std::vector<size_t> order_;
};

// Whole volumes where they are small, else patches small enough to keep steps frequent.
Extent default_patch(std::span<const Volume> volumes);

}  // namespace ag
