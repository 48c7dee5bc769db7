// Cuts a volume into tiles whose results join without seams.
#pragma once

#include <functional>

#include "data/block.h"

namespace ag {

// Boxes of one size that cover a volume, x fastest. Those at its far edges are cut short.
struct Partition {
  Extent counts() const;
  int64_t count() const { return voxel_count(counts()); }
  Box at(int64_t index) const;
  Box at(const Extent& position) const;

  Extent volume;
  Extent size;
};

// Near the seam of a periodic axis, a window is the two ends of that axis: it starts at 0, leaves out `gap`
// voxels after the first `split`, and wraps as the whole axis does. So the coarse cells stay as they are.
struct Tile {
  Box window;  // what the model runs on
  Extent split{};
  Extent gap{};
  AxisFlags periodic{};
  Box kept;  // within the window: the voxels that its cuts cannot have affected
};

struct Tiling {
  Tile around(const Box& kept, const Extent& volume) const;

  Extent halo;
  Extent cell;  // windows are cut at its multiples
  AxisFlags periodic;
};

// The box that the same voxels have once the volume is mirrored on these axes.
Box mirrored_box(const Box& box, const Extent& volume, const AxisFlags& axes);

// Calls body(a box of the volume, its origin in the window) for each of the boxes that a window is made of.
void for_each_part(const Tile& tile, const std::function<void(const Box&, const Extent&)>& body);

// Calls body(a box of the volume, the shift that moves it into `box`) for each of the boxes that one is made
// of. `box` may reach past the volume's ends: it wraps along a periodic axis, and has nothing there along any
// other.
void for_each_wrapped_part(const Box& box, const Grid& volume,
                           const std::function<void(const Box&, const Extent&)>& body);

// Fills `window` for a tile of the mirrored volume. `read` gives boxes of the volume as it is.
void read_window(const Tile& tile, const Extent& volume, const AxisFlags& mirrored, Block& window,
                 const std::function<void(const Box&, Block&)>& read);

// The least extent that holds each of the volumes.
Extent enclosing(std::span<const Extent> volumes);

// A patch cut to the volume's size.
Extent clipped(const Extent& patch, const Extent& volume);

// A patch, made by halving, that takes no more than `most_voxels` from any of the volumes.
Extent patch_within(std::span<const Extent> volumes, int64_t most_voxels);

}  // namespace ag
