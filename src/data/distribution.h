// How the values of one channel of one volume are spread, once padding and outliers are set aside.
#pragma once

#include "data/moments.h"
#include "data/value_sample.h"

namespace ag {

struct Range {
  double width() const { return std::max(high - low, 0.0); }
  bool holds(double value) const { return value >= low && value <= high; }
  void include(const Range& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }

  double low = INFINITY;
  double high = -INFINITY;
};

inline Range range_of(const Moments& moments) { return {moments.low, moments.high}; }

// At the middles of 64 equal shares.
inline constexpr size_t kQuantiles = 64;
using Quantiles = std::array<float, kQuantiles>;

Quantiles quantiles_of(std::span<const double> sorted);

// A value that is far commoner than those near it: padding, or what surrounds a stripped skull.
struct Padding {
  double value;
  bool is_border;  // it is at half of the volume's corners or more
};

// The input's values at the voxels of one class.
struct ClassValues {
  int64_t label;
  double median;
  Moments fenced;  // clipped to the channel's fences
};

struct Distribution {
  static auto fields(auto& self) {
    return std::tie(self.sampled, self.is_discrete, self.padding, self.fences, self.bulk, self.connected,
                    self.noise, self.quantiles, self.classes);
  }

  // About 1 for white noise, and more the more structure there is. 0 if it is discrete.
  double contrast() const { return is_discrete ? 0 : bulk.deviation() / noise; }

  int64_t sampled = 0;      // values that all this rests on
  bool is_discrete = true;  // a mask, or another channel with a handful of values
  std::vector<Padding> padding;
  Range fences;       // past which a value is an outlier
  Moments bulk;       // of what is neither padding nor an outlier
  Moments connected;  // of the bulk, and all that no wide gap parts from it, such as a heavy tail
  double noise =
      0;  // the deviation that the differences between neighbouring voxels imply; if discrete, the least step
  Quantiles quantiles{};  // of all but the padding, in the bulk's deviations from its mean
  std::vector<ClassValues> classes;
};

// `all` is of every voxel, and `labels` is empty or lines up with the sample.
Distribution distribution_of(const ValueSample::Channel& sample, const Moments& all,
                             std::span<const double> labels);

// Whether it rests on so few values that a denser sample is worth another pass.
bool is_undersampled(const Distribution& distribution, const Moments& all);

}  // namespace ag
