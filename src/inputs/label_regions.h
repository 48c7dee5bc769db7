// Where each label lies in a volume, and what the input is like there.
#pragma once

#include <set>

#include "data/volume.h"

namespace ag {

// This many classes need no list if they recur across files. With a fill value, their labels fit a byte.
inline constexpr size_t kMostRecurringClasses = 255;

// The voxels of one label in one volume.
struct LabelRegion {
  double voxels = 0;
  double largest_piece = 0;  // the most that are connected
  double interior = 0;       // those whose neighbours all have the label too
  bool is_layer = false;     // whether it reaches from end to end along all axes but one
  std::set<double> touches;  // the other labels that it shares a face with
  std::array<double, 3> centre{};
  std::vector<Moments> input;
  // Along each axis, the slices that it fills, and those that it shares with other labels.
  std::array<int, 3> filled_slices{};
  std::array<int, 3> shared_slices{};
};

struct VolumeRegions {
  Moments input(size_t channel) const;  // over all of them

  std::map<double, LabelRegion> regions;  // of the labels that occur
  std::array<int, 3> mixed_slices{};      // along each axis, those with several labels
};

// Of a few whole volumes, evenly chosen; a large one is looked at on a coarser grid. The target is read as a
// map of classes. Voxels whose label is not among the sorted `labels`, at most kMostRecurringClasses, are
// left out.
std::vector<VolumeRegions> find_regions(std::span<const Volume* const> volumes,
                                        std::span<const double> labels, int inputs,
                                        int64_t least_volumes = 1);

}  // namespace ag
