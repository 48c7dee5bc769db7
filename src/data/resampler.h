// The arithmetic of resampling, one axis after another. docs/resampling.md gives its rules.
#pragma once

#include "data/block.h"

namespace ag {

// Two grids that divide the same space: their outer faces coincide, so nothing shifts, and mirroring a volume
// mirrors its result.
struct Resampling {
  bool changes() const { return from != to; }
  Resampling inverse() const { return {to, from, periodic}; }

  // The voxel of the new grid that holds the centre of this one of the old.
  Extent voxel_at(const Extent& position) const;

  // How many voxels of the new grid take about the space of so many of the old. At least one.
  Extent size_of(const Extent& size) const;

  Extent from{};
  Extent to{};
  AxisFlags periodic{};
};

// Computes one box of the new grid from its source: the voxels of the old grid that it depends on. A voxel
// gets the same bits whichever box it is computed in. All arrays are (z, y, x, pitch).
class Resampler {
 public:
  // A box of the old grid, and where it lies in the source.
  struct SourcePart {
    Box box;
    Extent place;
  };

  // pick_labels() looks further than the rest do, so its source is a little larger.
  Resampler(const Resampling& resampling, const Box& box, bool picks_labels = false);

  // There is one part, unless the box lies at the seam of a periodic axis. The source is then the two ends of
  // that axis.
  std::vector<SourcePart> source_parts() const;
  Extent source_extent() const;

  // The functions below compute `part`, which lies within the box. `to` has its extent.

  // Each voxel is the mean of the source over a window around its centre. The window is one new voxel wide
  // where the grid gets coarser, and one old voxel wide where it gets finer, which is linear interpolation.
  void interpolate(const float* source, int pitch, const Box& part, float* to) const;

  // For a source with holes, which hold 0 in it and in `present`, where all else is 1. Returns the factors
  // that turn the results of interpolate() into means over what is present. A factor is NaN where the new
  // grid has a hole: where every old voxel whose centre lies in the window is one.
  std::vector<float> factors_for_holes(const float* present, int pitch, const Box& part) const;

  // Each voxel gets the label at its centre. A run of labels that is so short that it holds no centre would
  // vanish, so it takes the voxel that its middle lies in. NaN marks voxels without a label.
  void pick_labels(const float* source, int pitch, const Box& part, float* to) const;

 private:
  // How the box's voxels along one axis depend on the source. A tap is one source voxel of a window.
  struct Axis {
    Axis(int from, int to, bool periodic, int first, int count, bool picks_labels);

    // The first source voxel that these new ones depend on, and how many there are from there to the last.
    std::pair<int, int> source_of(int begin, int count) const;

    int from;
    int to;
    int first;             // the box's first voxel
    int width = 0;         // taps of each voxel. Those that it does not need have no weight
    int source_first = 0;  // on the old grid
    int source_length = 0;
    int split = 0;  // `gap` old voxels are left out after so many of the source
    int gap = 0;
    std::vector<int> taps;       // (voxel, tap), as places in the source
    std::vector<float> shares;   // (voxel, tap): of the window
    std::vector<float> centred;  // (voxel, tap): 1 if its centre lies in the window, else 0
    // The places that hold the centres of the box's voxels, and of one more at each end. Those two lie
    // outside the source if the grid has no such voxel.
    std::vector<int> nearest;
    bool keeps_thin_runs;
  };

  struct WeightedSum;
  struct LabelPick;

  template <class Filter>
  void filter(const float* source, int pitch, const Box& part, float* to, const Filter& rows) const;
  Box source_of(const Box& part) const;

  std::vector<Axis> axes_;
  std::vector<int> order_;  // the axes that change, in the order in which they are filtered
};

}  // namespace ag
