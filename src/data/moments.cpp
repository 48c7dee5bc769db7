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

// How many voxels of a box come before the voxel of the piece that has this index.
int64_t voxels_before(int64_t index, const Extent& piece, const Box& box) {
  if (index >= voxel_count(piece)) return voxel_count(box.extent);
  const Extent at = within(Partition{piece, {1, 1, 1}}.at(index), box).origin;
  int64_t before = 0;
  int64_t stride = voxel_count(box.extent);
  for (int axis = 0; axis < 3; ++axis) {
    stride /= box.extent[axis];
    before += stride * std::clamp(at[axis], 0, box.extent[axis]);
    if (at[axis] < 0 || at[axis] >= box.extent[axis]) break;
  }
  return before;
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

std::vector<Extremes> extremes_of(const Block& block, const Channels& channels,
                                  std::span<const Moments> moments, const Extent& origin) {
  std::vector<Extremes> extremes(channels.count);
  channels.visit([&](const auto& values) {
    for (int c = 0; c < channels.count; ++c) {
      const auto first_with = [&](double value) {
        int64_t v = 0;
        while (values[v * channels.pitch + c] != value || !block.exists(v)) ++v;
        return Extremes::Voxel{value, moved(Partition{block.extent, {1, 1, 1}}.at(v), origin).origin};
      };
      if (moments[c].count > 0) extremes[c] = {first_with(moments[c].low), first_with(moments[c].high)};
    }
  });
  return extremes;
}

std::vector<Moments> moments_of(const Block& block, const Channels& channels, const Extent& origin,
                                const Extent& piece) {
  return channels.visit([&]<class T>(const std::vector<T>& values) -> std::vector<Moments> {
    // An input has no NaN, so its one channel needs no sifting.
    if (&channels == &block.input && channels.count == 1 && block.mask.empty()) {
      return {moments_of_values<T>(values)};
    }
    constexpr int64_t kRun = 2048;
    std::vector<Moments> moments(channels.count);
    std::array<T, kRun> sifted{};
    std::array<int64_t, kRun> existing{};  // where the values of a run's voxels start
    for (int64_t first = 0, v = 0; first < voxel_count(piece); first += kRun) {
      size_t voxels = 0;
      for (const int64_t end = voxels_before(first + kRun, piece, {origin, block.extent}); v < end; ++v) {
        existing[voxels] = v * channels.pitch;
        voxels += block.exists(v) ? 1 : 0;
      }
      for (int c = 0; c < channels.count; ++c) {
        size_t count = 0;
        for (size_t i = 0; i < voxels; ++i) {
          const T value = values[existing[i] + c];
          sifted[count] = value;
          count += std::isnan(value) ? 0 : 1;
        }
        moments[c] += moments_of_values<T>(std::span(sifted).first(count));
      }
    }
    return moments;
  });
}

}  // namespace ag
