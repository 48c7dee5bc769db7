#include "data/normalize.h"

#include <algorithm>
#include <cmath>

#include "base/statistics.h"

namespace ag {
namespace {

// Calls body(channel, value) for the values that count.
template <class AnyChannels, class Body>
void for_each_value(const Volume& volume, AnyChannels& channels, const Body& body) {
  const int64_t voxels = volume.voxels();
  for (int64_t v = 0; v < voxels; ++v) {
    if (!volume.exists(v)) continue;
    auto* values = channels.at(v);
    for (int c = 0; c < channels.count; ++c) {
      if (!std::isnan(values[c])) body(c, values[c]);
    }
  }
}

// A constant channel is only shifted.
void add_channel(Scaling& scaling, double offset, double spread) {
  scaling.offset.push_back(offset);
  scaling.scale.push_back(spread > 1e-12 * std::abs(offset) ? spread : 1);
}

Scaling percentile_scaling(const Volume& volume) {
  std::vector<std::vector<float>> channels(volume.input.count);
  for_each_value(volume, volume.input, [&](int c, float value) { channels[c].push_back(value); });
  Scaling scaling;
  for (std::vector<float>& values : channels) {
    if (values.empty()) return {};
    const double low = percentile(values, 1);
    const double high = percentile(values, 99);
    // In a sparse channel the two percentiles are equal, and the signal is in the rest.
    add_channel(scaling, low, high > low ? high - low : percentile(values, 100) - percentile(values, 0));
  }
  return scaling;
}

Scaling peak_scaling(const Volume& volume) {
  double largest = 0;
  for (int64_t v = 0; v < volume.voxels(); ++v) {
    double squares = 0;
    for (const double value : std::span(volume.input.at(v), volume.input.count)) squares += value * value;
    largest = std::max(largest, squares);
  }
  Scaling scaling;
  for (int c = 0; c < volume.input.count; ++c) add_channel(scaling, 0, std::sqrt(largest));
  return scaling;
}

void rescale(const Volume& volume, Channels& channels, const Scaling& scaling) {
  if (scaling.scale.empty() || channels.count == 0) return;
  for_each_value(volume, channels, [&](int c, float& value) {
    value = static_cast<float>((value - scaling.offset[c]) / scaling.scale[c]);
  });
}

}  // namespace

Moments& Moments::operator+=(const Moments& other) {
  if (other.count == 0) return *this;
  const double shift = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + shift * shift * count * share;
  mean += shift * share;
  count += other.count;
  return *this;
}

std::vector<Moments> moments_of(const Volume& volume, const Channels& channels) {
  // One pass, around each channel's first value, so that a large offset costs no precision.
  struct Sums {
    double origin, count, sum, squares;
  };
  std::vector<Sums> sums(channels.count);
  for_each_value(volume, channels, [&](int c, double value) {
    Sums& channel = sums[c];
    if (channel.count++ == 0) channel.origin = value;
    channel.sum += value - channel.origin;
    channel.squares += (value - channel.origin) * (value - channel.origin);
  });
  std::vector<Moments> moments;
  for (const Sums& channel : sums) {
    const double shift = channel.sum / std::max(channel.count, 1.0);
    moments.push_back(
        {channel.count, channel.origin + shift, std::max(0.0, channel.squares - shift * channel.sum)});
  }
  return moments;
}

Scaling standardising(std::span<const Volume> volumes, Channels Volume::*channels) {
  std::vector<Moments> total((volumes.front().*channels).count);
  for (const Volume& volume : volumes) {
    const std::vector<Moments> moments = moments_of(volume, volume.*channels);
    for (size_t c = 0; c < total.size(); ++c) total[c] += moments[c];
  }
  Scaling scaling;
  for (const Moments& channel : total) add_channel(scaling, channel.mean, channel.deviation());
  return scaling;
}

void Normalization::apply(Volume& volume) const {
  const auto input_scaling = [&] {
    switch (mode) {
      case Normalize::volume: return standardising({&volume, 1}, &Volume::input);
      case Normalize::percentile: return percentile_scaling(volume);
      case Normalize::peak: return peak_scaling(volume);
      default: return input;
    }
  };
  rescale(volume, volume.input, input_scaling());
  rescale(volume, volume.target, target);
}

}  // namespace ag
