#pragma once

#include <map>
#include <mutex>

#include "data/block_reader.h"
#include "data/narrow_array.h"
#include "data/scaling.h"

namespace ag {

// A volume in memory. Only the voxels within the mask are kept, and each channel of each piece is a
// NarrowArray. Any box can be read back, to the bit as the file would give it.
class HeldVolume {
 public:
  // What makes the values those that a model sees.
  struct Preparation {
    const Scaling& input;  // neither may have replacements
    const Scaling& target;
    std::span<const int64_t> classes;
    Precision precision;
  };

  // An empty one, for pieces of one of this file's volumes.
  explicit HeldVolume(const VolumeFile& file);

  explicit HeldVolume(const Block& whole);

  // Takes a block with its target, read in full precision, and returns the bytes that it needed. The blocks
  // must come to cover each voxel that exists once. Threads may add side by side, but not while any reads.
  size_t add(const Extent& origin, const Block& block);

  size_t bytes() const { return bytes_; }
  int64_t most_channels() const { return std::max(std::ssize(input_.levels), std::ssize(target_.levels)); }
  bool is_masked() const { return is_masked_; }

  // A box that holds all of this box's voxels that exist. It may be empty.
  Box existing_part(const Box& box) const;

  // As read_block() would, but without the block's tallies: `missing`, `flag_values` and `persistence`.
  void read(const Box& box, Parts parts, Block& block, Precision precision) const;

  // The same as that and then use_classes() and rescale(), but in one pass.
  void read(const Box& box, Parts parts, Block& block, const Preparation& preparation) const;

 private:
  // Voxels that exist and follow one another in a piece.
  struct Run {
    int begin;
    int end;
    int first_value;  // in the piece's arrays
  };

  struct Piece {
    Box box;
    std::vector<Run> runs;
    std::vector<NarrowArray> input;
    std::vector<NarrowArray> target;
    std::vector<int64_t> labels;
  };

  // Of the input or the target.
  struct Layout {
    std::vector<NarrowArray::Levels> levels;  // for each channel
    bool is_wide = false;                     // whether blocks came with unrounded values
  };

  class Overlap;

  std::vector<const Piece*> pieces_in(const Box& box) const;
  void fill(const Box& box, Parts parts, Block& block, const Preparation& preparation,
            bool with_unrounded) const;

  Layout input_;
  Layout target_;
  std::string target_place_;
  bool is_masked_ = false;

  std::mutex adding_;
  std::multimap<int, Piece> pieces_;  // by their first plane
  int deepest_ = 0;                   // the most planes that a piece has
  std::vector<int64_t> labels_;       // of all pieces, in rising order
  size_t bytes_ = 0;
};

}  // namespace ag
