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

Box moved(const Box& box, const Extent& by) {
  return {{box.origin[0] + by[0], box.origin[1] + by[1], box.origin[2] + by[2]}, box.extent};
}

Box within(const Box& inner, const Box& outer) {
  return moved(inner, {-outer.origin[0], -outer.origin[1], -outer.origin[2]});
}

}  // namespace ag
