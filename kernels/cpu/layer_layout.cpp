#include "kernels/cpu/layer_layout.h"

#include "kernels/math/taps.h"

namespace ag::cpu {

PanelLayout::PanelLayout(const Stencil& stencil, const Tensor& source, const Extent& extent)
    : channels_(source.channels), pitch_(source.pitch) {
  for (int matrix = 0; matrix < stencil.matrices; ++matrix) {
    Group group{.matrix = matrix};
    for (int tap = 0; tap < kTaps; ++tap) {
      const bool possible = tap == kSelfTap || extent[math::axis_of(tap)] > 1;
      if (possible && stencil.matrix[tap] == matrix) group.taps[group.count++] = tap;
    }
    if (group.count > 0) group_[groups_++] = group;
  }
}

Traversal::Traversal(const Grid& grid, int dilation, size_t voxel_bytes, int64_t most_tasks)
    : voxels_(grid.voxels()) {
  constexpr int64_t kBandBytes = 128 << 10;
  constexpr int64_t kLeastTaskVoxels = int64_t{8} * kChunk;
  constexpr int64_t kLeastRows = 8;  // a narrower band would mostly read its neighbours' rows
  const int64_t cached =
      std::max(kBandBytes / static_cast<int64_t>(voxel_bytes), kLeastRows * grid.extent[2]);
  const int64_t band = std::max(kLeastTaskVoxels, std::min(cached, voxels_ / most_tasks));
  const int64_t z_step = int64_t{grid.extent[1]} * grid.extent[2] * std::min(dilation, grid.extent[0]);
  period_ = z_step > cached ? z_step : band;
  bands_ = ceil_div(period_, band);
  planes_ = ceil_div(voxels_, period_);
  tasks_ = std::min(bands_ * planes_, most_tasks);
}

Range Traversal::voxels_of(int64_t strip) const {
  const int64_t plane = strip % planes_ * period_;
  const Range band = part_of(period_, bands_, strip / planes_);
  return {padded_count(std::min(plane + band.begin, voxels_)),
          padded_count(std::min(plane + band.end, voxels_))};
}

}  // namespace ag::cpu
