#include "data/field.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/spacing.h"

namespace ag {

Field::Field(storage::ArrayReader reader, Axes axes) : readers_{std::move(reader)}, axes_(std::move(axes)) {
  examine();
}

Field::Field(std::vector<storage::ArrayReader> of_samples, Axes axes)
    : readers_(std::move(of_samples)), is_grouped_(true), axes_(std::move(axes)) {
  examine();
  const auto keep_time = [&](const Field& sample) {
    const Coordinate* time = sample.coordinate('t');
    times_.push_back(time ? std::optional(*time) : std::nullopt);
  };
  keep_time(*this);
  for (const storage::ArrayReader& other : std::span(readers_).subspan(1)) {
    if (other.source().shape().size() != shape_.size()) {
      refuse("{} is {}, but {} is {}; all groups need the same axes", other.source().place(),
             storage::describe(other.source().shape()), place(), storage::describe(dataset().shape()));
    }
    const Field sample(other, axes_);
    keep_time(sample);
    include(sample);
  }
  if (coordinate('t')) times_.clear();
}

void Field::examine() {
  shape_ = dataset().shape();
  is_wide_ =
      packing().scale != 1 || packing().offset != 0 ||
      (storage::size_of(packing().number) >= sizeof(float) && packing().number != storage::Number::float32);
  if (const int64_t count =
          int64_t{length(shape_, 'c')} * length(shape_, kSecondIndex) * reader().type().parts;
      count > kMostChannels) {
    refuse("{}: it has {} channels, and the limit is {}; if its axes are not in the order {}, set data.axes",
           place(), count, kMostChannels, axes_.letters);
  }
  for (size_t d = 0; d < axes_.letters.size(); ++d) {
    const bool is_channels = axes_.letters[d] == 'c' || axes_.letters[d] == kSecondIndex;
    coordinates_.push_back(is_channels ? std::nullopt : Coordinate::of(dataset(), d));
  }
  spacing_ = spacing_in_file(dataset(), axes_.letters, coordinates_);
}

// Only those coordinates are kept that all samples share.
void Field::include(const Field& sample) {
  const auto require = [&](bool are_alike, const char* what) {
    if (!are_alike)
      refuse("{} and {} differ in their {}; save such samples as files of their own", place(), sample.place(),
             what);
  };
  require(sample.channels() == channels(), "channels");
  require(sample.spacing_ == spacing_, "spacing");
  is_wide_ |= sample.is_wide_;
  for (size_t d = 0; d < shape_.size(); ++d) {
    shape_[d] = std::max(shape_[d], sample.shape_[d]);
    std::optional<Coordinate>& shared = coordinates_[d];
    const std::optional<Coordinate>& own = sample.coordinates_[d];
    if (shared && own && shared->positions() == own->positions() && shared->units() == own->units()) continue;
    const auto descends = [](const auto& one) { return one && one->direction() == Direction::descending; };
    require(!descends(shared) && !descends(own), "coordinates, some of which descend");
    shared.reset();
  }
}

int Field::samples() const {
  return is_grouped_ ? static_cast<int>(readers_.size()) : has_axis('n') ? length(shape_, 'n') : 0;
}

std::vector<storage::FileStamp> Field::stamps() const {
  std::vector<storage::FileStamp> all;
  for (const storage::ArrayReader& one : readers_) std::ranges::copy(one.stamps(), std::back_inserter(all));
  return all;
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

const Coordinate* Field::time_of(int sample) const {
  if (times_.empty()) return coordinate('t');
  const std::optional<Coordinate>& own = times_[sample];
  return own ? &*own : nullptr;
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

bool Field::has_64_bit_integers() const {
  return std::ranges::all_of(readers_, [](const storage::ArrayReader& one) {
    const storage::Packing& packing = one.packing();
    return (packing.number == storage::Number::int64 || packing.number == storage::Number::uint64) &&
           packing.scale == 1 && packing.offset == 0;
  });
}

size_t Field::stored_voxel_bytes() const {
  size_t bytes = reader().type().bytes() * length(reader().block(), 'n') * length(reader().block(), 't');
  for (const char letter : {'c', kSecondIndex})
    bytes *= round_up(length(shape_, letter), length(reader().block(), letter));
  return bytes;
}

template <class T>
void Field::read(const Frame& frame, const Box& box, T* out, int pitch) const {
  if (has_axis('t') && (frame.step < 0 || frame.step >= steps())) {
    for (int64_t v = 0; v < voxel_count(box.extent); ++v)
      std::fill_n(out + v * pitch, channels(), std::numeric_limits<T>::quiet_NaN());
    return;
  }
  const int64_t row = int64_t{box.extent[2]} * pitch;
  const int64_t plane = row * box.extent[1];
  const int64_t parts = reader().type().parts;
  const int64_t seconds = length(shape_, kSecondIndex);
  const std::string order = own_axes_ + std::string{'c', kSecondIndex, 't', 'n'};
  const storage::Shape starts{box.origin[0], box.origin[1], box.origin[2], 0, 0, frame.step, frame.sample};
  const storage::Shape counts{
      box.extent[0], box.extent[1], box.extent[2], length(shape_, 'c'), seconds, 1, 1};
  const storage::Shape distances{plane, row, pitch, parts * seconds, parts, 0, 0};
  storage::Region region;
  storage::Shape strides;
  for (const char letter : axes_.letters) {
    const size_t axis = order.find(letter);
    const bool backward = reversed_.find(letter) != std::string::npos;
    region.start.push_back(backward ? length(shape_, letter) - starts[axis] - counts[axis] : starts[axis]);
    region.count.push_back(counts[axis]);
    strides.push_back(backward ? -distances[axis] : distances[axis]);
    if (backward) out += (counts[axis] - 1) * distances[axis];
  }
  const size_t depth = order.find('z');
  for (int z = 0; z < (has_axis('z') ? 1 : counts[depth]); ++z)
    reader(frame.sample).read(region, out + z * distances[depth], strides);
}

template void Field::read(const Frame&, const Box&, float*, int) const;
template void Field::read(const Frame&, const Box&, double*, int) const;
template void Field::read(const Frame&, const Box&, int64_t*, int) const;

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
