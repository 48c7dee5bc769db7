#pragma once

#include <span>
#include <vector>

#include "config/config.h"

namespace ag {

// Values for every voxel, laid out as kernels want them.
struct Channels {
  Channels() = default;
  Channels(int64_t voxels, int channels)
      : count(channels), pitch(pitch_of(channels)), values(voxels * pitch) {}

  float* at(int64_t voxel) { return values.data() + voxel * pitch; }
  const float* at(int64_t voxel) const { return values.data() + voxel * pitch; }

  int count = 0;
  int pitch = 0;
  std::vector<float> values;
};

// One volume in host memory.
struct Volume {
  int64_t voxels() const { return voxel_count(extent); }
  bool exists(int64_t voxel) const { return mask.empty() || mask[voxel] != 0; }

  std::filesystem::path file;
  std::string target_place;
  Extent extent{};
  std::optional<Spacing> spacing;
  Channels input;               // zero outside the mask
  Channels target;              // NaN where not counted; to classify, an index into `labels`
  std::vector<int64_t> labels;  // the label values
  std::vector<uint8_t> mask;    // empty when every voxel exists
  int64_t missing = 0;          // voxels that are outside the mask because an input is not finite
};

inline std::vector<Extent> extents_of(std::span<const Volume> volumes) {
  std::vector<Extent> extents;
  extents.reserve(volumes.size());
  for (const Volume& volume : volumes) extents.push_back(volume.extent);
  return extents;
}

}  // namespace ag
