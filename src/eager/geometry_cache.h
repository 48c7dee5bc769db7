// The links and degree scales of the grids that were used last. A step's layers mostly share one grid and
// mask.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "kernels/api/backend.h"

namespace ag::eager {

// By dilation, by the taps that a degree scale counts, and by whether it is their root. The links have no
// taps.
using GridGeometry = std::map<std::tuple<int, unsigned, bool>, Buffer>;

class GeometryCache {
 public:
  // Empty for a grid that is not there. The mask is on the host, and is known by its values, since the caller
  // may change them in place. The result lasts until the next call.
  GridGeometry& of(const Grid& grid, const uint8_t* mask);

 private:
  struct Entry {
    Grid grid;
    std::vector<uint8_t> mask;
    GridGeometry arrays;
  };

  std::list<Entry> by_use_;  // the latest first
};

}  // namespace ag::eager
