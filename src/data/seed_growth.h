// Grows the seeds of objects through the rims around them, in one box of a volume.
#pragma once

#include "data/block.h"
#include "data/runs.h"

namespace ag {

// Growth takes a bounded number of steps, each of which depends only on a voxel's six neighbours before that
// step. So a box with a margin gets just what the whole volume would.
class SeedGrowth {
 public:
  // What a voxel holds, unless it is the number of a seed. Seeds count from 0.
  static constexpr int32_t kUnreached = INT32_MAX - 2;
  static constexpr int32_t kMasked = INT32_MAX - 1;
  static constexpr int32_t kBackground = INT32_MAX;

  // How far a box's result depends on the voxels around it, if seeds grow by `steps` along each axis.
  static Extent margin_for(const Extent& steps);

  // All voxels start as background.
  SeedGrowth(const Box& box, const Extent& steps, const Grid& volume);

  // The box and its margin, which may reach past the ends of a periodic axis.
  const Box& window() const { return window_; }

  // Sets the voxels of a run within the window.
  void paint(const LabelRun& run, int32_t value) {
    std::fill_n(values_.begin() + offset_in(stored_, run), run.length(), value);
  }

  // An unreached voxel goes to the first seed that comes to it, or to one of those that come at once.
  void grow();

  // Of the box, with the values for labels. The background has none.
  LabelRuns runs() const;

  // The lowest of the seeds that reach a run of the box next, or kUnreached if there is none.
  int32_t seed_beside(const LabelRun& run) const;

 private:
  int32_t seed_around(int64_t voxel, const Extent& strides) const;

  Box box_;
  Extent steps_;
  Box window_;
  Box stored_;        // the window, within a layer of background that spares checks of bounds
  Extent strides_{};  // 0 for an axis that nothing grows along
  std::vector<int32_t> values_;
};

}  // namespace ag
