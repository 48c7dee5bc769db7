#include "data/tiles.h"

#include <algorithm>

namespace ag {

Extent Partition::counts() const {
  return {(volume[0] - 1) / size[0] + 1, (volume[1] - 1) / size[1] + 1, (volume[2] - 1) / size[2] + 1};
}

Box Partition::at(int64_t index) const {
  const Extent across = counts();
  return at({static_cast<int>(index / across[2] / across[1]), static_cast<int>(index / across[2] % across[1]),
             static_cast<int>(index % across[2])});
}

Box Partition::at(const Extent& position) const {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.origin[axis] = position[axis] * size[axis];
    box.extent[axis] = std::min(size[axis], volume[axis] - box.origin[axis]);
  }
  return box;
}

Tile Tiling::around(const Box& kept, const Extent& volume) const {
  Tile tile{.kept = kept};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t length = volume[axis];
    const int64_t step = cell[axis];
    const auto margin = round_up<int64_t>(halo[axis], step);
    int64_t begin = kept.origin[axis] / step * step - margin;
    int64_t end = round_up<int64_t>(kept.origin[axis] + kept.extent[axis], step) + margin;
    int64_t gap = 0;
    if (periodic[axis] && (begin < 0 || end > length)) {
      const int64_t split = begin < 0 ? end : round_up(end - length, step);
      gap = std::max<int64_t>((begin < 0 ? (length + begin) / step * step : begin) - split, 0);
      if (begin >= 0) tile.kept.origin[axis] -= static_cast<int>(gap);
      tile.split[axis] = gap > 0 ? static_cast<int>(split) : 0;
      tile.gap[axis] = static_cast<int>(gap);
      std::tie(begin, end) = std::pair(0, length);
    }
    begin = std::max<int64_t>(begin, 0);
    end = std::min(end, length);
    tile.periodic[axis] = periodic[axis] && end - begin == length;
    tile.window.origin[axis] = static_cast<int>(begin);
    tile.window.extent[axis] = static_cast<int>(end - begin - gap);
    tile.kept.origin[axis] -= static_cast<int>(begin);
  }
  return tile;
}

Box mirrored_box(const Box& box, const Extent& volume, const AxisFlags& axes) {
  Box mirrored = box;
  for (int axis = 0; axis < 3; ++axis) {
    if (axes[axis]) mirrored.origin[axis] = volume[axis] - box.origin[axis] - box.extent[axis];
  }
  return mirrored;
}

void for_each_part(const Tile& tile, const std::function<void(const Box&, const Extent&)>& body) {
  for (unsigned ends = 0; ends < 8; ++ends) {
    Extent place{};
    Box source;
    for (int axis = 0; axis < 3; ++axis) {
      const bool second = (ends >> axis & 1U) != 0;
      place[axis] = second ? tile.split[axis] : 0;
      source.origin[axis] = tile.window.origin[axis] + (second ? tile.split[axis] + tile.gap[axis] : 0);
      source.extent[axis] = second ? tile.window.extent[axis] - tile.split[axis] : tile.split[axis];
    }
    if (voxel_count(source.extent) > 0) body(source, place);
  }
}

void for_each_wrapped_part(const Box& box, const Grid& volume,
                           const std::function<void(const Box&, const Extent&)>& body) {
  Extent before{};
  Partition images{{1, 1, 1}, {1, 1, 1}};
  for (int axis = 0; axis < 3; ++axis) {
    if (!volume.periodic[axis]) continue;
    before[axis] = ceil_div(std::max(-box.origin[axis], 0), volume.extent[axis]);
    images.volume[axis] = before[axis] + ceil_div(box.origin[axis] + box.extent[axis], volume.extent[axis]);
  }
  for (int64_t i = 0; i < images.count(); ++i) {
    Extent shift = images.at(i).origin;
    for (int axis = 0; axis < 3; ++axis) shift[axis] = (shift[axis] - before[axis]) * volume.extent[axis];
    const Box part = common_part(within(box, {.origin = shift}), {.extent = volume.extent});
    if (voxel_count(part.extent) > 0) body(part, shift);
  }
}

void read_window(const Tile& tile, const Extent& volume, const AxisFlags& mirrored, Block& window,
                 const std::function<void(const Box&, Block&)>& read) {
  if (tile.gap == Extent{} && mirrored == AxisFlags{}) return read(tile.window, window);
  window.extent = tile.window.extent;
  window.mask.clear();
  Block part;
  for_each_part(tile, [&](const Box& source, const Extent& place) {
    read(mirrored_box(source, volume, mirrored), part);
    window.paste(part, place, mirrored);
  });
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
    while (voxel_count(clipped(patch, volume)) > most_voxels) {
      int& longest = *std::ranges::max_element(patch);
      longest -= longest / 2;
    }
  }
  return patch;
}

}  // namespace ag
