// Labels as runs along x. Label maps have far fewer runs than voxels, so work on them is quick.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/api/types.h"

namespace ag {

// Voxels of one label that follow each other in a row, in the volume's coordinates.
struct LabelRun {
  int length() const { return end - begin; }
  LabelRun moved(const Extent& by) const { return {z + by[0], y + by[1], begin + by[2], end + by[2], label}; }

  int z;
  int y;
  int begin;
  int end;  // just past the last voxel
  int label;
};

// Sorted by z, y and x.
using LabelRuns = std::vector<LabelRun>;

// The runs of every label but `background`. `labels` has the voxels of the box.
LabelRuns find_runs(std::span<const int16_t> labels, const Box& box, int background);
LabelRuns find_runs(std::span<const int32_t> labels, const Box& box, int background);

// The voxels that two boxes share. Its extent has a 0 if there are none.
Box intersection(const Box& a, const Box& b);

// The part of a run that lies in the box. Its length is 0 or less if none does.
inline LabelRun part_in(LabelRun run, const Box& box) {
  const bool in_row = run.z >= box.origin[0] && run.z < box.origin[0] + box.extent[0] &&
                      run.y >= box.origin[1] && run.y < box.origin[1] + box.extent[1];
  run.begin = std::max(run.begin, box.origin[2]);
  run.end = in_row ? std::min(run.end, box.origin[2] + box.extent[2]) : run.begin;
  return run;
}

// Where a run starts among the voxels of a box that holds it.
inline int64_t offset_in(const Box& box, const LabelRun& run) {
  return (int64_t{run.z - box.origin[0]} * box.extent[1] + run.y - box.origin[1]) * box.extent[2] +
         run.begin - box.origin[2];
}

}  // namespace ag
