// Tells many classes from the ids of objects, for `train` and `init` alike.
#pragma once

#include "inputs/label_regions.h"

namespace ag {

struct ManyLabels {
  // Why they cannot be taken for classes unless they are listed, as a clause. Empty if they can.
  std::string doubt;
  std::vector<VolumeRegions> regions;  // of the volumes that were looked at, if any
};

// For the sorted `labels` of these volumes, when there are over kMostUnlistedClasses. A few files are read.
ManyLabels examine_many_labels(std::span<const Volume* const> volumes, const DataConfig& data,
                               std::span<const double> labels, double background, int inputs);

}  // namespace ag
