// How the axes of a volume, as the model sees them, are laid out in an output.
#pragma once

#include "data/volume_file.h"

namespace ag {

// Which of an output's volumes is meant, or how many there are.
struct OutputFrame {
  int sample = 0;
  int step = 0;  // as it is stored
  int rollout = 0;
};

// A native file's are the input's z, y and x. Any other format's are the input's spatial dimensions in their
// stored order, so that viewers overlay the two.
class OutputGrid {
 public:
  // `rollout` is its steps, or 0 for none.
  OutputGrid(const VolumeFile& input, bool in_stored_order, int rollout = 0);

  // Those of n, t and r that the output has. Frames that were the slices of a stack become its slices again.
  const std::string& leading_axes() const { return leading_axes_; }
  const OutputFrame& frames() const { return frames_; }
  int64_t index_of(const OutputFrame& frame) const {
    return (int64_t{frame.sample} * frames_.step + frame.step) * frames_.rollout + frame.rollout;
  }
  bool stacks_frames() const { return stacks_frames_; }

  // The volume's axis that lies along the output's z, y or x.
  int volume_axis(int axis) const { return order_[axis]; }
  bool is_transposed() const { return order_ != std::array{0, 1, 2}; }

  // From something for each of the volume's axes, the same for each of the output's.
  template <class T>
  std::array<T, 3> arranged(const std::array<T, 3>& values) const {
    return {values[order_[0]], values[order_[1]], values[order_[2]]};
  }

  // The output's letter for each of the input's dimensions.
  const std::string& input_axes() const { return input_axes_; }

 private:
  std::array<int, 3> order_{};
  bool stacks_frames_ = false;
  std::string leading_axes_;
  OutputFrame frames_;
  std::string input_axes_;
};

}  // namespace ag
