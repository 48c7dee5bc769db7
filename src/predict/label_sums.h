// The size and place of each class or object in a volume, added up over its tiles.
#pragma once

#include <deque>

#include "data/components.h"
#include "predict/predictor.h"

namespace ag {

// For each label that the runs have, all of its voxels as one component. Negative labels are left out.
std::vector<Component> sums_by_label(const LabelRuns& runs);

// The same for what a tile has of its labels or its objects, which may be nothing. A label is the index of a
// class, a channel after `bce`, or an object's number. The background is left out.
std::vector<Component> sums_of_tile(const TileResult& result, const Config& config);

// The sums are of whole numbers and halves, so their order changes nothing.
class LabelSums {
 public:
  void add(std::span<const Component> pieces);

  // Labels from this on have no voxel.
  int64_t end() const { return std::ssize(sums_); }
  Component of(int64_t label) const { return label < end() ? sums_[label] : Component(); }

 private:
  std::deque<Component> sums_;
};

}  // namespace ag
