#include "data/field.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/spacing.h"

namespace ag {
namespace {

// Labels and masks have no channel axis, a constant field has no t, and a mask may lack z too, so data.axes
// is shortened to fit them.
std::string axes_for(const io::Dataset& dataset, const std::string& given) {
  const size_t rank = dataset.shape().size();
  std::string axes = given.empty() ? "czyx" : given;
  for (const char optional : std::string_view(given.empty() ? "czy" : "ctz")) {
    if (axes.size() > rank) std::erase(axes, optional);
  }
  if (axes.size() + 1 == rank && axes.find('c') == std::string::npos) {
    axes.insert(axes.starts_with('t') ? 1 : 0, "c");
  }
  if (axes.size() != rank) {
    refuse("{}: it is {}, which does not fit the axes {}", dataset.place(), io::describe(dataset.shape()),
           given.empty() ? "(c,) z, y, x" : fmt::format("\"{}\" (data.axes)", given));
  }
  return axes;
}

template <class T>
void unpack(const io::Dataset& dataset, std::vector<T>& values) {
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const double missing : dataset.attribute(name)) {
      // A fill value of one precision is often stored beside data of the other.
      std::ranges::replace_if(
          values,
          [&](T value) { return value == static_cast<T>(missing) || value == static_cast<float>(missing); },
          NAN);
    }
  }
  const std::vector<double> scale = dataset.attribute("scale_factor");
  const std::vector<double> offset = dataset.attribute("add_offset");
  if (scale.empty() && offset.empty()) return;
  for (T& value : values) {
    value = static_cast<T>(value * (scale.empty() ? 1 : scale[0]) + (offset.empty() ? 0 : offset[0]));
  }
}

}  // namespace

Field::Field(io::Dataset dataset, const std::string& axes)
    : dataset_(std::move(dataset)), axes_(axes_for(dataset_, axes)) {
  const io::Shape& shape = dataset_.shape();
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const size_t axis = std::string_view("zyxct").find(axes_[i]);
    if (shape[i] == 0) refuse("{}: it is empty ({})", place(), io::describe(shape));
    if (axis == 3 && shape[i] > kMostChannels) {
      refuse(
          "{}: it has {} channels, and the limit is {}; if its axes are not in the order {}, set data.axes",
          place(), shape[i], kMostChannels, axes_);
    }
    if (shape[i] < 0 || shape[i] > kLongestAxis || shape[i] > kMostVoxels / stride) {
      refuse("{}: it is {}, and the limits are {} along an axis and {} in all", place(), io::describe(shape),
             kLongestAxis, kMostVoxels);
    }
    if (axis == 4) {
      frames_ = static_cast<int>(shape[i]);
      continue;
    }
    (axis == 3 ? channels_ : extent_[axis]) = static_cast<int>(shape[i]);
    strides_[axis] = stride;
    stride *= shape[i];
  }
}

std::string Field::describe() const {
  return fmt::format("{} of {} (stored as {}, read as {})", count_of(channels_, "channel"),
                     ag::describe(extent_), io::describe(dataset_.shape()), axes_);
}

std::optional<Spacing> Field::spacing() const { return spacing_in_file(dataset_, axes_); }

template <class T>
void Field::read(T* out, int pitch, int frame) const {
  std::vector<T> stored(voxel_count(extent_) * channels_);
  dataset_.read(std::span(stored),
                frames_ > 0 ? std::optional(io::Slice{axes_.find('t'), frame}) : std::nullopt);
  unpack(dataset_, stored);
  for (int z = 0; z < extent_[0]; ++z) {
    for (int y = 0; y < extent_[1]; ++y, out += int64_t{extent_[2]} * pitch) {
      for (int c = 0; c < channels_; ++c) {
        const T* row = stored.data() + z * strides_[0] + y * strides_[1] + c * strides_[3];
        for (int64_t x = 0; x < extent_[2]; ++x) out[x * pitch + c] = row[x * strides_[2]];
      }
    }
  }
}

template void Field::read(float*, int, int) const;
template void Field::read(double*, int, int) const;

}  // namespace ag
