#include "data/value_sample.h"

#include "data/scaling_thresholds.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

int64_t sampled_index(int64_t stretch, int64_t stride) {
  return stretch * stride + static_cast<int64_t>(sampled_share(stretch) * static_cast<double>(stride));
}

}  // namespace

ValueSample::ValueSample(const Extent& volume, const AxisFlags& mirrored, int64_t stride, const Box& box,
                         const Block& block)
    : inputs_(block.input.count), width_(block.input.count + block.target.count) {
  const auto take = [&](int64_t slot, int64_t v) {
    if (!block.exists(v)) return;
    slots_.push_back(slot);
    for (int c = 0; c < block.input.count; ++c) values_.push_back(block.input.value(v, c));
    for (int c = 0; c < block.target.count; ++c) {
      const double value = block.target.value(v, c);
      const bool is_index = !block.labels.empty() && !std::isnan(value);
      values_.push_back(is_index ? static_cast<double>(block.labels[static_cast<size_t>(value)]) : value);
    }
  };
  for (unsigned corner = 0; corner < 8; ++corner) {
    Extent at{};
    bool is_inside = true;
    for (int axis = 0; axis < 3; ++axis) {
      at[axis] = ((corner >> axis & 1U) != 0 ? volume[axis] - 1 : 0) - box.origin[axis];
      is_inside &= at[axis] >= 0 && at[axis] < box.extent[axis];
    }
    if (is_inside) take(-1, math::flat_index(box.extent, at[0], at[1], at[2]));
  }
  const Extent origin = mirrored_box(box, volume, mirrored).origin;
  const auto place = [&](int axis, int64_t at) {
    return static_cast<int>(mirrored[axis] ? box.extent[axis] - 1 - at : at);
  };
  const int length = box.extent[2];
  for (int z = 0; z < box.extent[0]; ++z) {
    for (int y = 0; y < box.extent[1]; ++y) {
      const int64_t first = math::flat_index(volume, origin[0] + z, origin[1] + y, origin[2]);
      const int64_t row = math::flat_index(box.extent, place(0, z), place(1, y), 0);
      for (int64_t stretch = std::max<int64_t>(first - 1, 0) / stride; stretch * stride < first + length;
           ++stretch) {
        const int64_t x = sampled_index(stretch, stride) - first;
        if (x >= 0 && x < length) take(2 * stretch, row + place(2, x));
        if (x >= -1 && x + 1 < length) take(2 * stretch + 1, row + place(2, x + 1));
      }
    }
  }
}

ValueSample& ValueSample::operator+=(const ValueSample& other) {
  inputs_ = std::max(inputs_, other.inputs_);
  width_ = std::max(width_, other.width_);
  slots_.insert(slots_.end(), other.slots_.begin(), other.slots_.end());
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  return *this;
}

ValueSample::Channel ValueSample::column(int index) const {
  const size_t stretches = slots_.empty() ? 0 : std::ranges::max(slots_) / 2 + 1;
  Channel channel{std::vector<double>(stretches, NAN), std::vector<double>(stretches, NAN)};
  for (size_t i = 0; i < slots_.size(); ++i) {
    const double value = values_[i * width_ + index];
    if (slots_[i] < 0) {
      channel.corners.push_back(value);
    } else {
      (slots_[i] % 2 == 0 ? channel.values : channel.next_values)[slots_[i] / 2] = value;
    }
  }
  return channel;
}

}  // namespace ag
