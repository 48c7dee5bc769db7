#include "data/scaling.h"

#include "base/parallel.h"

namespace ag {
namespace {

// A run of voxels has its own numbers for every element, so that one plain loop serves any pitch.
class ScalingRun {
 public:
  ScalingRun(const Channels& channels, const Scaling& scaling)
      : length_(round_up(256, channels.pitch)),
        offsets_(length_),
        factors_(length_),
        lows_(length_),
        highs_(length_) {
    for (int i = 0; i < length_; ++i) {
      const int c = i % channels.pitch;
      const ChannelScaling one = c < channels.count ? scaling.of_channel(c) : ChannelScaling();
      offsets_[i] = one.offset;
      factors_[i] = one.factor;
      lows_[i] = one.low;
      highs_[i] = one.high;
    }
  }

  // `from` may be `to` itself.
  template <class T>
  void apply(const std::vector<T>& from, std::vector<float>& to) const {
    constexpr size_t kRunsOfTask = 256;
    const size_t step = kRunsOfTask * length_;
    parallel_for(static_cast<int64_t>(ceil_div(to.size(), step)),
                 [&](int64_t task) { apply(from, to, task * step, std::min((task + 1) * step, to.size())); });
  }

 private:
  template <class T>
  void apply(const std::vector<T>& from, std::vector<float>& to, size_t begin, size_t end) const {
    for (size_t first = begin; first < end; first += length_) {
      const T* values = &from[first];
      float* out = &to[first];
      const size_t count = std::min<size_t>(length_, end - first);
#pragma omp simd
      for (size_t i = 0; i < count; ++i) out[i] = scale(values[i], i);
    }
  }

  // Inside the vectorised loop itself, the compiler would keep the struct in memory.
  float scale(double value, size_t i) const {
    return ChannelScaling{offsets_[i], factors_[i], lows_[i], highs_[i]}(value);
  }

  int length_;
  std::vector<double> offsets_;
  std::vector<double> factors_;
  std::vector<float> lows_;
  std::vector<float> highs_;
};

template <class T>
void replace(std::vector<T>& values, int pitch, const Scaling::Replacement& replacement) {
  const auto from = static_cast<T>(replacement.from);
  const auto to = static_cast<T>(replacement.to);
  for (size_t i = replacement.channel; i < values.size(); i += pitch)
    values[i] = values[i] == from ? to : values[i];
}

}  // namespace

ChannelScaling Scaling::of_channel(int channel) const {
  if (scale.empty()) return {};
  ChannelScaling one{offset[channel], 1 / scale[channel]};
  if (bounds.empty()) return one;
  one.low = std::max(one.low, static_cast<float>(bounds[channel][0]));
  one.high = std::min(one.high, static_cast<float>(bounds[channel][1]));
  return one;
}

bool Scaling::needs_float64(int channel) const {
  // Up to this ratio, float32 rounds by under a ten-thousandth of the spread.
  constexpr double kMostOffset = 1024;
  constexpr double kMostScale = 1e30;
  return !scale.empty() && (std::abs(offset[channel]) > kMostOffset * scale[channel] ||
                            scale[channel] > kMostScale || scale[channel] < 1 / kMostScale);
}

bool Scaling::needs_float64() const {
  for (int c = 0; c < std::ssize(scale); ++c) {
    if (needs_float64(c)) return true;
  }
  return false;
}

double Scaling::baseline(int channel) const {
  if (!needs_float64(channel)) return 0;
  const double step = std::pow(10, std::ceil(std::log10(100 * scale[channel])));
  return std::round(offset[channel] / step) * step;
}

void rescale(const Block& block, Channels& channels, const Scaling& scaling) {
  if ((scaling.scale.empty() && channels.unrounded.empty()) || channels.count == 0) return;
  for (const Scaling::Replacement& replacement : scaling.replacements) {
    replace(channels.values, channels.pitch, replacement);
    replace(channels.unrounded, channels.pitch, replacement);
  }
  channels.visit([&](const auto& values) { ScalingRun(channels, scaling).apply(values, channels.values); });
  channels.unrounded.clear();
  for (int64_t v = 0; &channels == &block.input && v < std::ssize(block.mask); ++v) {
    if (block.mask[v] == 0) std::fill_n(channels.at(v), channels.count, 0.0F);
  }
}

}  // namespace ag
