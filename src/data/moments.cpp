#include "data/moments.h"

#include "data/tiles.h"

namespace ag {
namespace {

// One pass, around the first value, so that a large offset costs no precision.
template <class T>
Moments moments_of_values(std::span<const T> values) {
  if (values.empty()) return {};
  const double origin = values.front();
  const auto count = static_cast<double>(values.size());
  double sum = 0;
  double squares = 0;
  T low = INFINITY;
  T high = -INFINITY;
#pragma omp simd reduction(+ : sum, squares) reduction(min : low) reduction(max : high) simdlen(8)
  for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): OpenMP needs the index
    const T value = values[i];
    sum += value - origin;
    squares += (value - origin) * (value - origin);
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return {count, origin + sum / count, std::max(0.0, squares - sum * sum / count), low, high};
}

}  // namespace

Moments& Moments::operator+=(const Moments& other) {
  if (other.count == 0) return *this;
  const double shift = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + shift * shift * count * share;
  mean += shift * share;
  count += other.count;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  return *this;
}

Moments moments_of(std::span<const double> values) { return moments_of_values(values); }

std::vector<Extremes> extremes_of(const Block& block, const Channels& channels, const Extent& origin) {
  std::vector<Extremes> extremes(channels.count);
  for (int64_t v = 0; v < block.voxels(); ++v) {
    for (int c = 0; c < channels.count && block.exists(v); ++c) {
      const double value = channels.value(v, c);
      if (!(value < extremes[c].low.value || value > extremes[c].high.value)) continue;
      const Extremes::Voxel voxel{value, moved(Partition{block.extent, {1, 1, 1}}.at(v), origin).origin};
      extremes[c] += {voxel, voxel};
    }
  }
  return extremes;
}

std::vector<Moments> moments_of(const Block& block, const Channels& channels) {
  return channels.visit([&]<class T>(const std::vector<T>& values) -> std::vector<Moments> {
    // An input has no NaN, so its one channel needs no sifting.
    if (&channels == &block.input && channels.count == 1 && block.mask.empty()) {
      return {moments_of_values<T>(values)};
    }
    constexpr int64_t kRun = 2048;
    std::vector<Moments> moments(channels.count);
    std::array<T, kRun> sifted{};
    for (int64_t first = 0; first < block.voxels(); first += kRun) {
      for (int c = 0; c < channels.count; ++c) {
        size_t count = 0;
        for (int64_t v = first, end = std::min(first + kRun, block.voxels()); v < end; ++v) {
          sifted[count] = values[v * channels.pitch + c];
          count += block.exists(v) && !std::isnan(sifted[count]) ? 1 : 0;
        }
        moments[c] += moments_of_values<T>(std::span(sifted).first(count));
      }
    }
    return moments;
  });
}

}  // namespace ag
