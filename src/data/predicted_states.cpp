#include "data/predicted_states.h"

#include "kernels/math/crop.h"

namespace ag {

PredictedStates::PredictedStates(const Shape& shape, bool in_memory)
    : shape_(shape),
      values_(in_memory ? shape.bytes() / sizeof(double) : 0),
      file_(in_memory ? nullptr : storage::new_scratch_file()) {}

template <class Body>
void PredictedStates::for_each_stretch(int member, int step, int channel, const Box& box,
                                       const Body& body) const {
  const int64_t plane =
      (int64_t{member} * shape_.kept_steps + step % shape_.kept_steps) * shape_.channels + channel;
  const int rows = box.extent[2] == shape_.extent[2] ? box.extent[1] : 1;
  for (int z = 0; z < box.extent[0]; ++z) {
    for (int y = 0; y < box.extent[1]; y += rows) {
      body(plane * voxel_count(shape_.extent) +
               math::flat_index(shape_.extent, box.origin[0] + z, box.origin[1] + y, box.origin[2]),
           math::flat_index(box.extent, z, y, 0), int64_t{rows} * box.extent[2]);
    }
  }
}

void PredictedStates::write(int member, int step, int channel, const Box& box,
                            std::span<const double> values) {
  for_each_stretch(member, step, channel, box, [&](int64_t place, int64_t first, int64_t count) {
    const std::span<const double> stretch = values.subspan(first, count);
    if (file_) return file_->write(place * int64_t{sizeof(double)}, std::as_bytes(stretch));
    std::ranges::copy(stretch, &values_[place]);
  });
}

void PredictedStates::read(int member, int step, int channel, const Box& box,
                           std::span<double> values) const {
  for_each_stretch(member, step, channel, box, [&](int64_t place, int64_t first, int64_t count) {
    const std::span<double> stretch = values.subspan(first, count);
    if (file_) return file_->read(place * int64_t{sizeof(double)}, std::as_writable_bytes(stretch));
    std::copy_n(&values_[place], count, stretch.begin());
  });
}

}  // namespace ag
