#include "planner/cut_cost.h"

namespace ag {
namespace {

// A cell takes at most about as much of a plan's memory as this many voxels do, as coarse levels are wider.
constexpr int kVoxelsPerCell = 8;

// The coarse pass can use the memory of the last pass's window for nothing. Larger tiles need their own.
TileChoice choose_coarse_tiles(const CutNetwork& cut, const TileChooser::Terms& terms, const Extent& volume,
                               int64_t window_voxels) {
  constexpr int64_t kFewCells = 1 << 14;
  TileChooser::Terms within_window = terms;
  within_window.host_bytes = 0;
  within_window.most_voxels = std::max(window_voxels / kVoxelsPerCell, kFewCells);

  TileChooser::Terms beside_window = terms;
  beside_window.host_bytes *= kVoxelsPerCell;
  beside_window.host_memory -= terms.host_bytes * static_cast<double>(window_voxels);
  beside_window.most_voxels /= kVoxelsPerCell;

  const FileShape cells{.extent = cut.cells_in(volume)};
  return std::ranges::min(std::array{TileChooser(cut.coarse, within_window).best(cells),
                                     TileChooser(cut.coarse, beside_window).best(cells)},
                          {}, &TileChoice::nanoseconds);
}

}  // namespace

CutChoice choose_cut_tiles(const CutNetwork& cut, Element element, TileChooser::Terms terms,
                           const FileShape& shape, const std::optional<Extent>& forced) {
  const double held = coarse_bytes(cut, element, shape.extent, terms.views);
  terms.host_memory -= held;
  TileChooser fine(cut.up, terms);
  fine.add_pass(cut.down, true);
  CutChoice choice{.last = forced ? fine.assess(shape, clipped(*forced, shape.extent)) : fine.best(shape)};
  for (int axis = 0; axis < 3; ++axis)
    choice.first.down[axis] = round_up(choice.last.size[axis], cut.cell()[axis]);

  terms.host_memory -= static_cast<double>(choice.last.cache_bytes);
  terms.trimmed = true;
  const TileChoice coarse = choose_coarse_tiles(cut, terms, shape.extent,
                                                voxel_count(fine.window_of(choice.last.size, shape.extent)));
  choice.first.coarse = coarse.size;
  choice.last.nanoseconds += coarse.nanoseconds + kPerFreshByte * held;
  return choice;
}

void raise_to_fit(TileCapacity& capacity, const CutNetwork& cut, const AxisFlags& periodic,
                  const CoarseTiles& first, const Partition& last, int overlap, const AxisFlags& flips,
                  const std::optional<Extent>& seen) {
  const Extent volume = seen.value_or(last.volume);
  const auto tiling = [&](const Network& part) { return Tiling{part.reach(), part.cell(), periodic}; };
  raise_to(capacity.down, tile_capacity(cut.down, tiling(cut.down), {volume, first.down}));
  raise_to(capacity.coarse,
           tile_capacity(cut.coarse, tiling(cut.coarse), {cut.cells_in(volume), first.coarse}));
  raise_to(capacity.up, tile_capacity(cut.up, tiling(cut.up), last, overlap, flips, seen));
}

}  // namespace ag
