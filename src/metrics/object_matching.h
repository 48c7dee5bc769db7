// Matches predicted objects with true ones, from their overlaps in each tile.
#pragma once

#include "data/object_labels.h"

namespace ag {

struct ObjectCounts {
  ObjectCounts operator+(const ObjectCounts& other) const {
    return {actual + other.actual, predicted + other.predicted, matched + other.matched};
  }

  int64_t actual = 0;
  int64_t predicted = 0;
  int64_t matched = 0;
};

// The voxels that have one true and one predicted object, either of which may be none.
struct ObjectOverlap {
  int64_t id;         // of the true object, if there is one
  int32_t truth;      // 1 for an object, 0 for the background, or kUnknown
  int32_t predicted;  // its number, or 0
  int64_t voxels;
};

// `predicted` has a number for each of the truth's voxels.
std::vector<ObjectOverlap> overlaps_of(const TrueObjects& truth, std::span<const int32_t> predicted);

// Takes the overlaps of all of a volume's tiles. Two objects match if their IoU, over the voxels that have a
// label, is at least 0.5. An unmatched prediction that lies mostly on other voxels is not counted.
ObjectCounts match_objects(std::vector<ObjectOverlap> overlaps);

}  // namespace ag
