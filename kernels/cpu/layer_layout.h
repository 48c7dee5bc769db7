// How the layer kernel lays out a chunk's gathered values, and in what order it visits chunks.
#pragma once

#include <span>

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
  const PanelLayout& arrange(const Stencil& stencil, const Tensor& source, const Extent& extent);

  int source_pitch() const { return pitch_; }
  int taps() const { return taps_; }
  int tap(int index) const { return tap_[index]; }
  int group_of(int index) const { return group_of_[index]; }
  int groups() const { return groups_; }
  const Group& group(int index) const { return group_[index]; }
  int largest_group() const { return largest_group_; }
  bool has_z_taps() const { return has_z_taps_; }
  int source_channels() const { return channels_; }
  int blocks() const { return static_cast<int>(block_.size()); }
  const Block& block(int index) const { return block_[index]; }

  int columns() const { return blocks() * kChannelBlock; }
  int column(int group, int channel) const { return group * pitch_ + channel; }
  static int offset_of(int column, int row_pitch = kChannelBlock) {
    return (column & -row_pitch) * kChunk + (column & (row_pitch - 1));
  }

 private:
  std::array<int, kTaps> tap_{};
  std::array<int, kTaps> group_of_{};
  std::array<Group, kTaps> group_{};
  std::vector<Block> block_;
  int taps_ = 0;
  int groups_ = 0;
  int largest_group_ = 0;
  int pitch_ = 0;
  int channels_ = 0;
  bool has_z_taps_ = false;
};

// The products take this many columns at a time, or more.
inline constexpr int kLeastColumns = 4;

// Consecutive columns of a chunk's gathered values: a block of the panel, or one tap's rows.
struct ColumnRun {
  const void* values;  // of the chunk's first voxel
  int first_column;
  int depth;
};

// Where the products find those values. Columns that are in no run are zero.
struct Rows {
  std::span<ColumnRun> runs;
  ptrdiff_t pitch;  // elements from one voxel to the next, in every run
};

// Where the weight that joins a panel column to a channel of the other side is in the layer's array.
class WeightIndex {
 public:
  static constexpr int kPadding = -1;

  WeightIndex(const PanelLayout& layout, int inputs, int outputs, int parts, bool input_is_gathered)
      : layout_(layout),
        inputs_(inputs),
        outputs_(outputs),
        parts_(parts),
        gathers_input_(input_is_gathered) {}

  // The place is the sum of these two, unless the first is kPadding.
  int of_column(int column) const;
  int of_channel(int channel) const;

 private:
  const PanelLayout& layout_;
  int inputs_;
  int outputs_;
  int parts_;
  bool gathers_input_;
};

struct NextChunk {
  int64_t first;
  Range strip;
};

// Cuts each z plane into bands and follows a band down z, so that the planes above and below stay in L2.
// A strip is one band of one plane, and a task is a run of strips.
class Traversal {
 public:
  // `z_distance` is how many planes away the z taps land, or 0 without any.
  Traversal(const Grid& grid, int z_distance, size_t voxel_bytes, int64_t most_tasks);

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
