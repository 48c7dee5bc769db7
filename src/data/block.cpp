#include "data/block.h"

namespace ag {

void Channels::reshape(int64_t voxels, int channels) {
  if (channels != count) values.clear();
  unrounded.clear();
  count = channels;
  pitch = channels > 0 ? pitch_of(channels) : 0;
  resize_afresh(values, voxels * pitch);
}

void Block::crop(const Block& whole, const Box& box) {
  extent = box.extent;
  labels = whole.labels;
  for (Channels Block::*channels : {&Block::input, &Block::target}) {
    const Channels& from = whole.*channels;
    (this->*channels).reshape(voxels(), from.count);
    copy_box(from.at(0), whole.extent, box, (this->*channels).at(0), extent, {}, from.pitch);
  }
  mask.resize(whole.mask.empty() ? 0 : voxels());
  if (!mask.empty()) copy_box(whole.mask.data(), whole.extent, box, mask.data(), extent, {}, 1);
}

void Block::paste(const Block& part, const Extent& origin, const AxisFlags& mirrored) {
  const Box all{.extent = part.extent};
  for (Channels Block::*channels : {&Block::input, &Block::target}) {
    const Channels& from = part.*channels;
    (this->*channels).reshape(voxels(), from.count);
    copy_box(from.at(0), part.extent, all, (this->*channels).at(0), extent, origin, from.pitch, mirrored);
  }
  if (part.mask.empty()) return;
  mask.resize(voxels(), 1);
  copy_box(part.mask.data(), part.extent, all, mask.data(), extent, origin, 1, mirrored);
}

Box grown(const Box& box, int margin, const Extent& volume) {
  Box larger;
  for (int axis = 0; axis < 3; ++axis) {
    larger.origin[axis] = std::max(box.origin[axis] - margin, 0);
    larger.extent[axis] =
        std::min(box.origin[axis] + box.extent[axis] + margin, volume[axis]) - larger.origin[axis];
  }
  return larger;
}

Box padded(const Box& box, const Extent& margin) {
  return {{box.origin[0] - margin[0], box.origin[1] - margin[1], box.origin[2] - margin[2]},
          {box.extent[0] + 2 * margin[0], box.extent[1] + 2 * margin[1], box.extent[2] + 2 * margin[2]}};
}

bool touches_side(const Box& box, const Grid& volume) {
  return std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
    return !volume.periodic[axis] && volume.extent[axis] > 1 &&
           (box.origin[axis] == 0 || box.origin[axis] + box.extent[axis] == volume.extent[axis]);
  });
}

Box moved(const Box& box, const Extent& by) {
  return {{box.origin[0] + by[0], box.origin[1] + by[1], box.origin[2] + by[2]}, box.extent};
}

Box within(const Box& inner, const Box& outer) {
  return moved(inner, {-outer.origin[0], -outer.origin[1], -outer.origin[2]});
}

Box common_part(const Box& a, const Box& b) {
  Box part;
  for (int axis = 0; axis < 3; ++axis) {
    part.origin[axis] = std::max(a.origin[axis], b.origin[axis]);
    const int end = std::min(a.origin[axis] + a.extent[axis], b.origin[axis] + b.extent[axis]);
    part.extent[axis] = std::max(end - part.origin[axis], 0);
  }
  return part;
}

Box hull(const Box& a, const Box& b) {
  if (voxel_count(a.extent) == 0) return b;
  if (voxel_count(b.extent) == 0) return a;
  Box both;
  for (int axis = 0; axis < 3; ++axis) {
    both.origin[axis] = std::min(a.origin[axis], b.origin[axis]);
    both.extent[axis] =
        std::max(a.origin[axis] + a.extent[axis], b.origin[axis] + b.extent[axis]) - both.origin[axis];
  }
  return both;
}

Box bounding_box(std::span<const uint8_t> mask, const Extent& extent) {
  if (mask.empty()) return {.extent = extent};
  // Which voxels of a row exist in any row. Without an early exit, the loop over a row vectorises.
  std::vector<uint8_t> columns(extent[2]);
  Box box;
  const uint8_t* row = mask.data();
  for (int z = 0; z < extent[0]; ++z) {
    for (int y = 0; y < extent[1]; ++y, row += extent[2]) {
      uint8_t any = 0;
      uint8_t* column = columns.data();
      for (int x = 0, length = extent[2]; x < length; ++x) {
        any |= row[x];
        column[x] |= row[x];
      }
      if (any != 0) box = hull(box, {{z, y, 0}, {1, 1, extent[2]}});
    }
  }
  for (; box.extent[2] > 0 && columns[box.origin[2]] == 0; --box.extent[2]) ++box.origin[2];
  while (box.extent[2] > 0 && columns[box.origin[2] + box.extent[2] - 1] == 0) --box.extent[2];
  return box;
}

Extent contiguous_part(const Extent& extent, int64_t most_voxels) {
  Extent part{};
  for (int axis = 2; axis >= 0; most_voxels /= extent[axis--])
    part[axis] = static_cast<int>(std::clamp<int64_t>(most_voxels, 1, extent[axis]));
  return part;
}

}  // namespace ag
