#include "data/field.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/spacing.h"

namespace ag {

Field::Field(storage::ArrayReader reader, Axes axes) : reader_(std::move(reader)), axes_(std::move(axes)) {
  if (const int64_t count = int64_t{length(dataset().shape(), 'c')} * reader_.type().parts;
      count > kMostChannels) {
    refuse("{}: it has {} channels, and the limit is {}; if its axes are not in the order {}, set data.axes",
           place(), count, kMostChannels, axes_.letters);
  }
  for (size_t d = 0; d < axes_.letters.size(); ++d)
    coordinates_.push_back(axes_.letters[d] == 'c' ? std::nullopt : Coordinate::of(dataset(), d));
  spacing_ = spacing_in_file(dataset(), axes_.letters, coordinates_);
}

int Field::length(const storage::Shape& shape, char letter) const {
  return has_axis(letter)
             ? static_cast<int>(std::min<int64_t>(shape[axes_.letters.find(letter)], kLongestAxis))
             : 1;
}

Extent Field::extent_of(const storage::Shape& shape) const {
  return {length(shape, own_axes_[0]), length(shape, own_axes_[1]), length(shape, own_axes_[2])};
}

std::string Field::describe() const {
  return fmt::format("{} of {} (stored as {}, read as {})", count_of(channels(), "channel"),
                     ag::describe(extent()), storage::describe(dataset().shape()), axes_.letters);
}

const Coordinate* Field::coordinate(char letter) const {
  const size_t dimension = axes_.letters.find(own_letter(letter));
  return dimension != std::string::npos && coordinates_[dimension] ? &*coordinates_[dimension] : nullptr;
}

void Field::reverse(char letter) {
  if (std::erase(reversed_, own_letter(letter)) == 0) reversed_ += own_letter(letter);
}

char Field::own_letter(char letter) const {
  const size_t axis = std::string_view("zyx").find(letter);
  return axis == std::string::npos ? letter : own_axes_[axis];
}

void Field::turn(const std::string& own_axes) {
  own_axes_ = own_axes;
  if (!spacing_) return;
  const Spacing own = *spacing_;
  for (int axis = 0; axis < 3; ++axis) (*spacing_)[axis] = own[std::string_view("zyx").find(own_axes[axis])];
}

bool Field::is_wide() const {
  const storage::Packing& packing = reader_.packing();
  return packing.scale != 1 || packing.offset != 0 ||
         (storage::size_of(packing.number) >= sizeof(float) && packing.number != storage::Number::float32);
}

bool Field::has_64_bit_integers() const {
  const storage::Packing& packing = reader_.packing();
  return (packing.number == storage::Number::int64 || packing.number == storage::Number::uint64) &&
         packing.scale == 1 && packing.offset == 0;
}

size_t Field::stored_voxel_bytes() const {
  return reader_.type().bytes() * length(reader_.block(), 't') *
         round_up(length(dataset().shape(), 'c'), length(reader_.block(), 'c'));
}

template <class T>
void Field::read(int frame, const Box& box, T* out, int pitch) const {
  const int64_t row = int64_t{box.extent[2]} * pitch;
  const int64_t plane = row * box.extent[1];
  const storage::Shape starts{box.origin[0], box.origin[1], box.origin[2], 0, frame};
  const storage::Shape counts{box.extent[0], box.extent[1], box.extent[2], length(dataset().shape(), 'c'), 1};
  const storage::Shape steps{plane, row, pitch, reader_.type().parts, 0};
  const std::string order = own_axes_ + "ct";
  storage::Region region;
  storage::Shape strides;
  for (const char letter : axes_.letters) {
    const size_t axis = order.find(letter);
    const bool backward = reversed_.find(letter) != std::string::npos;
    region.start.push_back(backward ? length(dataset().shape(), letter) - starts[axis] - counts[axis]
                                    : starts[axis]);
    region.count.push_back(counts[axis]);
    strides.push_back(backward ? -steps[axis] : steps[axis]);
    if (backward) out += (counts[axis] - 1) * steps[axis];
  }
  const size_t depth = order.find('z');
  for (int z = 0; z < (has_axis('z') ? 1 : counts[depth]); ++z)
    reader_.read(region, out + z * steps[depth], strides);
}

template void Field::read(int, const Box&, float*, int) const;
template void Field::read(int, const Box&, double*, int) const;
template void Field::read(int, const Box&, int64_t*, int) const;

int channels_of(std::span<const Field> fields) {
  int channels = 0;
  for (const Field& field : fields) channels += field.channels();
  return channels;
}

std::vector<std::string> units_of(std::span<const Field> fields) {
  constexpr size_t kLongestUnits = 1000;
  std::vector<std::string> units;
  for (const Field& field : fields) {
    const std::string text = field.dataset().text_attribute("units");
    units.insert(units.end(), field.channels(), text.substr(0, std::min(text.find('\n'), kLongestUnits)));
  }
  return std::ranges::all_of(units, &std::string::empty) ? std::vector<std::string>() : units;
}

}  // namespace ag
