// How the layer kernel lays out a chunk's gathered values, and in what order it visits chunks.
#pragma once

#include "kernels/api/operations.h"
#include "kernels/cpu/team.h"

namespace ag::cpu {

// The gathered panel of a chunk has a row for each voxel and a column for each channel of each matrix in use.
// It is stored as blocks of kChannelBlock columns, so that a register tile finds its rows at constant
// offsets.
class PanelLayout {
 public:
  static constexpr int kBlockFloats = kChunk * kChannelBlock;

  // The taps that are summed into one matrix's columns.
  struct Group {
    int matrix = 0;
    int count = 0;
    std::array<int, kTaps> taps{};
  };

  // Axes of length 1 have no taps, so their matrices cost nothing.
  PanelLayout(const Stencil& stencil, const Tensor& source, const Extent& extent);

  int groups() const { return groups_; }
  const Group& group(int index) const { return group_[index]; }
  int blocks() const { return ceil_div(groups_ * pitch_, kChannelBlock); }
  int columns() const { return blocks() * kChannelBlock; }
  int column(int group, int channel) const { return group * pitch_ + channel; }
  static int offset_of(int column) { return column / kChannelBlock * kBlockFloats + column % kChannelBlock; }

  // The leading columns of a block that are not padding.
  int depth(int block) const {
    const int first = block * kChannelBlock;
    return std::min(kChannelBlock,
                    pitch_ < kChannelBlock ? groups_ * pitch_ - first : channels_ - first % pitch_);
  }

 private:
  std::array<Group, kTaps> group_{};
  int groups_ = 0;
  int channels_;
  int pitch_;
};

// Cuts each z plane into bands and follows a band down z, so that the planes above and below stay in L2.
// A strip is one band of one plane, and a task is a run of strips.
class Traversal {
 public:
  Traversal(const Grid& grid, int dilation, size_t voxel_bytes, int64_t most_tasks);

  int64_t tasks() const { return tasks_; }
  Range strips_of(int64_t task) const { return part_of(bands_ * planes_, tasks_, task); }
  Range voxels_of(int64_t strip) const;

 private:
  int64_t voxels_;
  int64_t period_;
  int64_t bands_;
  int64_t planes_;
  int64_t tasks_;
};

}  // namespace ag::cpu
