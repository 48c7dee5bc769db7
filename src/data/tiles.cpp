#include "data/tiles.h"

#include <algorithm>

namespace ag {
namespace {

// A tile along one axis.
struct Span {
  int window_origin;
  int window_length;
  int kept_origin;
  int kept_length;
};

std::vector<Span> spans_along(const Tiling& tiling, int axis, int length) {
  const int64_t size = std::min(tiling.size[axis], length);
  const int64_t halo = tiling.halo[axis];
  const int64_t cell = tiling.cell[axis];
  const bool wraps = tiling.periodic[axis];
  // A window can pass the edge only if the coarse cells fit the axis exactly, and only if it is shorter than
  // it.
  if (size == length ||
      (wraps && (length % cell != 0 || size + 2 * (round_up(halo, cell) + cell - 1) >= length))) {
    return {{0, length, 0, length}};
  }
  std::vector<Span> spans;
  for (int64_t first = 0; first < length; first += size) {
    const int64_t last = std::min<int64_t>(first + size, length);
    int64_t begin = first / cell * cell - round_up(halo, cell);
    int64_t end = round_up(last, cell) + round_up(halo, cell);
    if (!wraps) std::tie(begin, end) = std::pair(std::max<int64_t>(begin, 0), std::min<int64_t>(end, length));
    spans.push_back({static_cast<int>(begin), static_cast<int>(end - begin), static_cast<int>(first - begin),
                     static_cast<int>(last - first)});
  }
  return spans;
}

}  // namespace

std::vector<Tile> Tiling::tiles(const Extent& volume) const {
  std::vector<Tile> tiles;
  for (const Span& z : spans_along(*this, 0, volume[0])) {
    for (const Span& y : spans_along(*this, 1, volume[1])) {
      for (const Span& x : spans_along(*this, 2, volume[2])) {
        tiles.push_back(
            {{{z.window_origin, y.window_origin, x.window_origin},
              {z.window_length, y.window_length, x.window_length}},
             {{z.kept_origin, y.kept_origin, x.kept_origin}, {z.kept_length, y.kept_length, x.kept_length}}});
      }
    }
  }
  return tiles;
}

Extent Tiling::largest_window(const Extent& volume) const {
  Extent largest{};
  for (int axis = 0; axis < 3; ++axis) {
    largest[axis] =
        std::ranges::max(spans_along(*this, axis, volume[axis]), {}, &Span::window_length).window_length;
  }
  return largest;
}

Extent enclosing(std::span<const Extent> volumes) {
  Extent extent{1, 1, 1};
  for (const Extent& volume : volumes) {
    for (int axis = 0; axis < 3; ++axis) extent[axis] = std::max(extent[axis], volume[axis]);
  }
  return extent;
}

Extent clipped(const Extent& patch, const Extent& volume) {
  return {std::min(patch[0], volume[0]), std::min(patch[1], volume[1]), std::min(patch[2], volume[2])};
}

Extent patch_within(std::span<const Extent> volumes, int64_t most_voxels) {
  Extent patch = enclosing(volumes);
  for (const Extent& volume : volumes) {
    while (voxel_count(clipped(patch, volume)) > most_voxels) halve_longest(patch);
  }
  return patch;
}

bool halve_longest(Extent& extent) {
  int& longest = *std::ranges::max_element(extent);
  if (longest == 1) return false;
  longest -= longest / 2;
  return true;
}

}  // namespace ag
