// Estimates of what a cut network's three passes cost, by which their tiles and the cut are chosen.
#pragma once

#include "device/coarse_passes.h"
#include "planner/tile_cost.h"

namespace ag {

struct CutChoice {
  TileChoice last;  // the last pass's tiles, and the time of all three
  CoarseTiles first;
};

// The quickest tiles that fit beside the coarse tensors. `forced` is a size for those of the last pass.
CutChoice choose_cut_tiles(const CutNetwork& cut, Element element, TileChooser::Terms terms,
                           const FileShape& shape, const std::optional<Extent>& forced = {});

// Makes room for a volume's three passes. The other arguments are those of tile_capacity, for the last.
void raise_to_fit(TileCapacity& capacity, const CutNetwork& cut, const AxisFlags& periodic,
                  const CoarseTiles& first, const Partition& last, int overlap = 0,
                  const AxisFlags& flips = {}, const std::optional<Extent>& seen = {});

}  // namespace ag
