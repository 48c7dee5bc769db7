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

  // A run of the layout's taps that is summed into one matrix's columns.
  struct Group {
    int matrix;
    int first_tap;
    int taps;
  };

  struct Block {
    int first_tap;  // these three describe a block only where a voxel fills it
    int taps;
    int first_channel;
    int depth;  // the leading columns that are not padding
  };

  // Axes of length 1 have no taps, so their matrices cost nothing. Nothing is allocated after the first call.
  void arrange(const Stencil& stencil, const Tensor& source, const Extent& extent);

  int source_pitch() const { return pitch_; }
  int taps() const { return taps_; }
  int tap(int index) const { return tap_[index]; }
  int group_of(int index) const { return group_of_[index]; }
  int groups() const { return groups_; }
  const Group& group(int index) const { return group_[index]; }
  int largest_group() const { return largest_group_; }
  int blocks() const { return static_cast<int>(block_.size()); }
  const Block& block(int index) const { return block_[index]; }

  int columns() const { return blocks() * kChannelBlock; }
  int column(int group, int channel) const { return group * pitch_ + channel; }
  static int offset_of(int column) { return column / kChannelBlock * kBlockFloats + column % kChannelBlock; }

 private:
  std::array<int, kTaps> tap_{};
  std::array<int, kTaps> group_of_{};
  std::array<Group, kTaps> group_{};
  std::vector<Block> block_;
  int taps_ = 0;
  int groups_ = 0;
  int largest_group_ = 0;
  int pitch_ = 0;
};

struct NextChunk {
  int64_t first;
  Range strip;
};

// Cuts each z plane into bands and follows a band down z, so that the planes above and below stay in L2.
// A strip is one band of one plane, and a task is a run of strips.
class Traversal {
 public:
  Traversal(const Grid& grid, int dilation, size_t voxel_bytes, int64_t most_tasks);

  int64_t tasks() const { return tasks_; }

  // Calls body(a chunk's first voxel, the chunk that is likely to follow it).
  template <class Body>
  void for_each_chunk(int64_t task, const Body& body) const {
    const Range strips = part_of(bands_ * planes_, tasks_, task);
    Range strip = voxels_of(strips.begin);
    for (int64_t index = strips.begin; index < strips.end; ++index) {
      const Range following = voxels_of((index + 1) % (bands_ * planes_));
      for (int64_t first = strip.begin; first < strip.end; first += kChunk) {
        const bool last = first + kChunk == strip.end;
        body(first, !last                             ? NextChunk{first + kChunk, strip}
                    : following.begin < following.end ? NextChunk{following.begin, following}
                                                      : NextChunk{first, strip});
      }
      strip = following;
    }
  }

 private:
  Range voxels_of(int64_t strip) const;

  int64_t voxels_;
  int64_t period_;
  int64_t bands_;
  int64_t planes_;
  int64_t tasks_;
};

}  // namespace ag::cpu
