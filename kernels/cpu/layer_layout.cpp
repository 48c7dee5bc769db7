#include "kernels/cpu/layer_layout.h"

#include "kernels/math/taps.h"

namespace ag::cpu {

const PanelLayout& PanelLayout::arrange(const Stencil& stencil, const Tensor& source, const Extent& extent) {
  pitch_ = source.pitch;
  channels_ = source.channels;
  taps_ = groups_ = largest_group_ = 0;
  has_z_taps_ = false;
  for (int matrix = 0; matrix < stencil.matrices; ++matrix) {
    const int first = taps_;
    for (int tap = 0; tap < kTaps; ++tap) {
      if (stencil.matrix[tap] != matrix || !math::can_be_present(stencil, tap, extent)) continue;
      group_of_[taps_] = groups_;
      tap_[taps_++] = tap;
      has_z_taps_ = has_z_taps_ || math::axis_of(tap) == 0;
    }
    if (taps_ > first) group_[groups_++] = {matrix, first, taps_ - first};
    largest_group_ = std::max(largest_group_, taps_ - first);
  }
  block_.clear();
  for (int column = 0; column < groups_ * pitch_; column += kChannelBlock) {
    const Group& group = group_[column / pitch_];
    const int left = pitch_ < kChannelBlock ? groups_ * pitch_ - column : source.channels - column % pitch_;
    block_.push_back({group.first_tap, group.taps, column % pitch_, std::min(left, kChannelBlock)});
  }
  return *this;
}

int WeightIndex::of_column(int column) const {
  const int group = column / layout_.source_pitch();
  const int channel = column % layout_.source_pitch();
  if (group >= layout_.groups() || channel >= (gathers_input_ ? inputs_ : outputs_)) return kPadding;
  return math::weight_index(layout_.group(group).matrix, gathers_input_ ? channel : 0,
                            gathers_input_ ? 0 : channel, inputs_, outputs_, parts_);
}

int WeightIndex::of_channel(int channel) const {
  return math::weight_index(0, gathers_input_ ? 0 : channel, gathers_input_ ? channel : 0, inputs_, outputs_,
                            parts_);
}

Traversal::Traversal(const Grid& grid, int z_distance, size_t voxel_bytes, int64_t most_tasks)
    : voxels_(grid.voxels()) {
  constexpr int64_t kBandBytes = 128 << 10;
  constexpr int64_t kLeastRows = 8;  // a narrower band would mostly read its neighbours' rows
  const int64_t cached =
      std::max(kBandBytes / static_cast<int64_t>(voxel_bytes), kLeastRows * grid.extent[2]);
  // Small grids come from coarse levels, whose voxels are wide enough to be worth shorter tasks.
  const int64_t least = std::clamp<int64_t>(voxels_ / 32, int64_t{2} * kChunk, int64_t{16} * kChunk);
  const int64_t band = std::max(least, std::min(cached, voxels_ / most_tasks));
  const int64_t z_step = int64_t{grid.extent[1]} * grid.extent[2] * std::min(z_distance, grid.extent[0]);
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
