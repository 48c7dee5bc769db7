// Finds, among many boxes of about one size, those that meet another.
#pragma once

#include <map>

#include "data/block.h"

namespace ag {

class BoxIndex {
 public:
  BoxIndex() = default;
  explicit BoxIndex(std::vector<Box> boxes);

  // Their places in the list.
  std::vector<size_t> meeting(const Box& box) const;

 private:
  std::vector<Box> boxes_;
  Extent cell_{1, 1, 1};                         // no box is larger
  std::map<Extent, std::vector<size_t>> cells_;  // the boxes whose origins lie in each
};

}  // namespace ag
