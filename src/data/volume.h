#pragma once

#include <algorithm>
#include <cmath>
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

  bool is_counted(int64_t voxel) const {
    return std::any_of(target.at(voxel), target.at(voxel) + target.count,
                       [](float value) { return !std::isnan(value); });
  }

  bool has_target() const;

  // A periodic axis wraps only if the box spans it.
  Grid grid_of(const Box& box, const std::array<bool, 3>& periodic) const;

  Volume cropped(const Box& box) const;
  Volume mirrored(const std::array<bool, 3>& axes) const;

  // Over all input channels, as the model sees them.
  struct Values {
    float low = 0;
    float high = 0;
    float deviation = 0;
  };

  std::filesystem::path file;
  std::string name;  // the file, and the time step if it has several
  std::string target_place;
  Extent extent{};
  std::array<bool, 3> cut{};              // the axes along which this is only a part of the file's volume
  std::optional<Spacing> stored_spacing;  // the file's, in micrometres
  std::optional<Spacing> spacing;         // data.spacing, else that
  Channels input;                         // zero outside the mask
  Channels target;              // NaN where not counted; for one of several classes, an index into `labels`
  std::vector<int64_t> labels;  // the label values
  std::vector<uint8_t> mask;    // empty when every voxel exists
  int64_t missing = 0;          // voxels that are outside the mask because an input is not finite
  Values values;

  // With data.lead, what forecasting no change costs in each channel: the summed squared or wrong-label
  // errors.
  std::vector<double> persistence;
};

std::vector<Extent> extents_of(std::span<const Volume> volumes);

}  // namespace ag
