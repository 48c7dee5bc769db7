#include "data/resampler.h"

#include <cstring>
#include <memory>

#include "base/parallel.h"
#include "data/tiles.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// The voxel of an axis of length `to` that holds a point, given in half voxels of an axis of length `from`.
// At whole ratios many points lie on a face, and always taking the same side would shift labels. The parity
// of a point's bits takes both sides equally often, even over a short stretch.
int voxel_holding(int64_t halves, int from, int to) {
  const int64_t voxel = halves * to / (int64_t{2} * from);
  const bool is_on_face = halves * to % (int64_t{2} * from) == 0;
  return static_cast<int>(is_on_face && std::popcount(static_cast<uint64_t>(halves)) % 2 != 0 ? voxel - 1
                                                                                              : voxel);
}

// An array that holds a box of a grid.
template <class Float>
struct BoxArray {
  Float* at(const Extent& position) const {
    return values + pitch * math::flat_index(box.extent, position[0] - box.origin[0],
                                             position[1] - box.origin[1], position[2] - box.origin[2]);
  }

  int64_t stride(int axis) const {
    return int64_t{pitch} * (axis < 2 ? box.extent[2] : 1) * (axis < 1 ? box.extent[1] : 1);
  }

  Float* values;
  Box box;
  int pitch;
};

// The source along one axis. Each place has a run of values: a row, or the channels of a voxel.
struct SourceLine {
  const float* at(int place) const { return values + (place - first) * stride; }

  const float* values;
  int first;
  int64_t stride;
};

bool is_same_label(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

Extent Resampling::voxel_at(const Extent& position) const {
  Extent voxel{};
  for (int axis = 0; axis < 3; ++axis)
    voxel[axis] = voxel_holding(int64_t{2} * position[axis] + 1, from[axis], to[axis]);
  return voxel;
}

Extent Resampling::size_of(const Extent& size) const {
  Extent other{};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t length = std::min(size[axis], from[axis]);
    other[axis] = static_cast<int>(ceil_div<int64_t>(length * to[axis], from[axis]));
  }
  return other;
}

Resampler::Axis::Axis(int from, int to, bool periodic, int first, int count, bool picks_labels)
    : from(from), to(to), first(first), keeps_thin_runs(picks_labels && to < from) {
  // In these units every face and centre of both grids is a whole number.
  const int64_t old_voxel = int64_t{2} * to;
  const int64_t window = int64_t{2} * std::max(from, to);
  const auto window_start = [&](int voxel) { return (int64_t{2} * voxel + 1) * from - window / 2; };
  const auto old_voxel_at = [&](int64_t point) {
    return static_cast<int>((point + old_voxel) / old_voxel - 1);
  };
  const auto first_tap = [&](int voxel) { return old_voxel_at(window_start(voxel)); };
  const auto last_tap = [&](int voxel) { return old_voxel_at(window_start(voxel) + window - 1); };
  for (int voxel = first - 1; voxel <= first + count; ++voxel)
    nearest.push_back(voxel < 0 ? -1 : voxel < to ? voxel_holding(int64_t{2} * voxel + 1, to, from) : from);

  int low = keeps_thin_runs ? std::max(nearest.front(), 0) : first_tap(first);
  int high = keeps_thin_runs ? std::min(nearest.back(), from - 1) : last_tap(first + count - 1);
  if (periodic && (low < 0 || high >= from)) {
    gap = std::max(from - (high - low + 1), 0);
    split = gap > 0 ? (high + 1) % from : 0;
    std::tie(low, high) = std::pair(0, from - 1);
  }
  source_first = std::max(low, 0);
  source_length = std::min(high, from - 1) + 1 - source_first - gap;
  const auto place_of = [&](int old) { return old - source_first - (old >= split ? gap : 0); };
  for (int& old : nearest) old = place_of(old);

  for (int voxel = first; voxel < first + count; ++voxel)
    width = std::max(width, last_tap(voxel) - first_tap(voxel) + 1);
  for (int voxel = first; voxel < first + count; ++voxel) {
    const auto covered_before = [&](int old) {
      return std::clamp<int64_t>(old * old_voxel - window_start(voxel), 0, window);
    };
    // Multiples of 2^-23 add up to exactly 1 in float32. So factors_for_holes() changes no bit far from a
    // hole.
    const auto share_before = [&](int old) {
      return std::round(0x1p23 * static_cast<double>(covered_before(old)) / static_cast<double>(window));
    };
    for (int old = first_tap(voxel); old < first_tap(voxel) + width; ++old) {
      const int read = std::min(old, last_tap(voxel));
      taps.push_back(place_of(periodic ? (read + from) % from : std::clamp(read, 0, from - 1)));
      shares.push_back(static_cast<float>(0x1p-23 * (share_before(old + 1) - share_before(old))));
      centred.push_back(covered_before(old + 1) - covered_before(old) >= old_voxel / 2 ? 1 : 0);
    }
  }
}

std::pair<int, int> Resampler::Axis::source_of(int begin, int count) const {
  const int64_t skipped = begin - first;
  auto [low, high] = std::ranges::minmax(std::span(taps).subspan(skipped * width, int64_t{count} * width));
  if (keeps_thin_runs) {
    low = std::max(nearest[skipped], 0);
    high = std::min(nearest[skipped + count + 1], source_length - 1);
  }
  return {low, high - low + 1};
}

// A filter computes a row of the next array: from whole rows across z or y, or from one row along x. Voxels
// count from the box's first.
struct Resampler::WeightedSum {
  void across(const Axis& axis, int voxel, const SourceLine& rows, int64_t length, float* out) const {
    const int* taps = &axis.taps[int64_t{voxel} * axis.width];
    const float* weight = &(axis.*weights)[int64_t{voxel} * axis.width];
    const float* first = rows.at(taps[0]);
    const float* second = rows.at(taps[axis.width > 1 ? 1 : 0]);
    const float first_weight = weight[0];
    const float second_weight = axis.width > 1 ? weight[1] : 0;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) out[i] = first_weight * first[i] + second_weight * second[i];
    for (int tap = 2; tap < axis.width; ++tap) {
      const float* row = rows.at(taps[tap]);
      const float row_weight = weight[tap];
      if (row_weight == 0) continue;
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) out[i] += row_weight * row[i];
    }
  }

  void along(const Axis& axis, int voxel, int count, const SourceLine& row, float* out) const {
    if (row.stride == 1 && axis.width == 2) return along<1, 2>(axis, voxel, count, row, out);
    if (row.stride == 1 && axis.width == 3) return along<1, 3>(axis, voxel, count, row, out);
    if (row.stride % 16 == 0) return along<16>(axis, voxel, count, row, out);
    if (row.stride % 4 == 0) return along<4>(axis, voxel, count, row, out);
    along<1>(axis, voxel, count, row, out);
  }

  // Takes kLanes channels at a time. With kWidth, there is one channel and that many taps.
  template <int kLanes, int kWidth = 0>
  void along(const Axis& axis, int voxel, int count, const SourceLine& row, float* out) const {
    const int width = kWidth > 0 ? kWidth : axis.width;
    const int64_t pitch = kWidth > 0 ? 1 : row.stride;
    const int* taps = &axis.taps[int64_t{voxel} * width];
    const float* weight = &(axis.*weights)[int64_t{voxel} * width];
    for (int x = 0; x < count; ++x, taps += width, weight += width) {
      for (int64_t c = 0; c < pitch; c += kLanes) {
        std::array<float, kLanes> sums{};
        for (int tap = 0; tap < width; ++tap) {
          const float* values = row.values + (taps[tap] - row.first) * pitch + c;
#pragma omp simd
          for (int lane = 0; lane < kLanes; ++lane) sums[lane] += weight[tap] * values[lane];
        }
        out = std::ranges::copy(sums, out).out;
      }
    }
  }

  std::vector<float> Axis::*weights;
};

struct Resampler::LabelPick {
  static void across(const Axis& axis, int voxel, const SourceLine& rows, int64_t length, float* out) {
    const float* own = rows.at(axis.nearest[voxel + 1]);
    std::copy_n(own, length, out);
    for (int tap = 0; axis.keeps_thin_runs && tap < axis.width; ++tap) {
      const float* row = rows.at(axis.taps[int64_t{voxel} * axis.width + tap]);
      if (row == own || std::memcmp(row, own, sizeof(float) * length) == 0) continue;
      for (int64_t i = 0; i < length; ++i) {
        if (row[i] != own[i] && !std::isnan(row[i])) out[i] = label_of(axis, voxel, rows, i);
      }
    }
  }

  static void along(const Axis& axis, int first, int count, const SourceLine& row, float* out) {
    const int64_t pitch = row.stride;
    // Most rows have one label all along.
    const float* start = row.at(axis.taps[int64_t{first} * axis.width]);
    const float* end = row.at(axis.taps[int64_t{first + count} * axis.width - 1]);
    const bool looks_closer =
        axis.keeps_thin_runs && std::memcmp(start, start + pitch, sizeof(float) * (end - start)) != 0;
    for (int64_t c = 0; c < pitch; ++c) {
      for (int x = 0; x < count; ++x) out[x * pitch + c] = row.at(axis.nearest[first + x + 1])[c];
      for (int x = 0; looks_closer && x < count; ++x) {
        float& label = out[x * pitch + c];
        const auto differs = [&](int tap) { return row.at(tap)[c] != label && !std::isnan(row.at(tap)[c]); };
        const int* taps = &axis.taps[int64_t{first + x} * axis.width];
        if (std::any_of(taps, taps + axis.width, differs)) label = label_of(axis, first + x, row, c);
      }
    }
  }

  // Of a voxel whose window has several labels. `offset` says which value of each place is meant.
  static float label_of(const Axis& axis, int voxel, const SourceLine& line, int64_t offset) {
    const auto label_at = [&](int place) { return line.at(place)[offset]; };
    const int before = axis.nearest[voxel];
    const int centre = axis.nearest[voxel + 1];
    const int after = axis.nearest[voxel + 2];
    const int last = std::min(after, axis.source_length - 1);
    float label = label_at(centre);
    int best_claim = 0;
    for (int begin = std::max(before, 0), end = 0; begin <= last; begin = end) {
      for (end = begin + 1; end <= last && is_same_label(label_at(end), label_at(begin));) ++end;
      // A run that holds a neighbour's centre does not need this voxel.
      if (begin == before || end > after || std::isnan(label_at(begin))) continue;
      const bool holds_centre = begin <= centre && centre < end;
      const int64_t middle = int64_t{2} * axis.source_first + begin + end;
      if (!holds_centre && voxel_holding(middle, axis.from, axis.to) != axis.first + voxel) continue;
      // A run at the volume's edge may be short only because the volume ends there.
      const bool is_at_edge = axis.source_first + begin == 0 || axis.source_first + end == axis.from;
      const int claim = (is_at_edge ? 1 : 3) + (holds_centre ? 1 : 0);
      if (claim > best_claim) std::tie(best_claim, label) = std::pair(claim, label_at(begin));
    }
    return label;
  }
};

Resampler::Resampler(const Resampling& resampling, const Box& box, bool picks_labels) {
  for (int axis = 0; axis < 3; ++axis) {
    axes_.emplace_back(resampling.from[axis], resampling.to[axis], resampling.periodic[axis],
                       box.origin[axis], box.extent[axis], picks_labels);
  }
  // Filtering along x is slowest, so it is done where there are fewest rows.
  for (const int axis : {0, 1}) {
    if (resampling.to[axis] < resampling.from[axis]) order_.push_back(axis);
  }
  if (resampling.to[2] != resampling.from[2] || !resampling.changes()) order_.push_back(2);
  for (const int axis : {1, 0}) {
    if (resampling.to[axis] > resampling.from[axis]) order_.push_back(axis);
  }
}

Extent Resampler::source_extent() const {
  return {axes_[0].source_length, axes_[1].source_length, axes_[2].source_length};
}

std::vector<Resampler::SourcePart> Resampler::source_parts() const {
  std::vector<SourcePart> parts{
      {{{axes_[0].source_first, axes_[1].source_first, axes_[2].source_first}, source_extent()}, {}}};
  for (int a = 0; a < 3; ++a) {
    const Axis& axis = axes_[a];
    for (size_t i = 0, count = parts.size(); axis.gap > 0 && i < count; ++i) {
      SourcePart far_end = parts[i];
      parts[i].box.extent[a] = far_end.place[a] = axis.split;
      far_end.box.origin[a] = axis.split + axis.gap;
      far_end.box.extent[a] -= axis.split;
      parts.push_back(far_end);
    }
  }
  return parts;
}

Box Resampler::source_of(const Box& part) const {
  Box source;
  for (int axis = 0; axis < 3; ++axis) {
    std::tie(source.origin[axis], source.extent[axis]) =
        axes_[axis].source_of(part.origin[axis], part.extent[axis]);
  }
  return source;
}

// Threads take pieces of whole rows, so small that what one axis leaves for the next stays in a core's cache.
template <class Filter>
void Resampler::filter(const float* source, int pitch, const Box& part, float* to, const Filter& rows) const {
  constexpr int64_t kPieceValues = 1 << 16;
  const Extent read = source_of(part).extent;
  Extent size = part.extent;
  const auto longer = [&](int axis) {
    return ceil_div<int64_t>(int64_t{size[axis]} * std::max(read[axis], part.extent[axis]),
                             part.extent[axis]);
  };
  while (longer(0) * longer(1) * longer(2) * pitch > kPieceValues && std::max(size[0], size[1]) > 1) {
    int& length = size[size[0] > size[1] ? 0 : 1];
    length -= length / 2;
  }
  const Partition pieces{part.extent, size};
  parallel_for(pieces.count(), [&](int64_t index) {
    const Box piece = moved(pieces.at(index), part.origin);
    Box box = source_of(piece);
    // An axis that does not change is never filtered, so it goes by the new grid's positions from the start.
    BoxArray<const float> from{source, {.extent = source_extent()}, pitch};
    for (int a = 0; a < 3; ++a) {
      if (std::ranges::count(order_, a) == 0) box.origin[a] += from.box.origin[a] = axes_[a].first;
    }
    std::unique_ptr<float[]> filtered;
    for (const int a : order_) {
      const Axis& axis = axes_[a];
      box.origin[a] = piece.origin[a];
      box.extent[a] = piece.extent[a];
      std::unique_ptr<float[]> buffer;
      if (a != order_.back())
        buffer = std::make_unique_for_overwrite<float[]>(voxel_count(box.extent) * pitch);
      const BoxArray<float> next{buffer ? buffer.get() : to, buffer ? box : part, pitch};
      for (int z = box.origin[0]; z < box.origin[0] + box.extent[0]; ++z) {
        for (int y = box.origin[1]; y < box.origin[1] + box.extent[1]; ++y) {
          const Extent row{z, y, box.origin[2]};
          Extent start = row;
          start[a] = from.box.origin[a];
          const SourceLine line{from.at(start), start[a], from.stride(a)};
          if (a == 2) {
            rows.along(axis, row[a] - axis.first, box.extent[2], line, next.at(row));
          } else {
            rows.across(axis, row[a] - axis.first, line, int64_t{box.extent[2]} * pitch, next.at(row));
          }
        }
      }
      from = {next.values, next.box, pitch};
      filtered = std::move(buffer);
    }
  });
}

void Resampler::interpolate(const float* source, int pitch, const Box& part, float* to) const {
  filter(source, pitch, part, to, WeightedSum{&Axis::shares});
}

std::vector<float> Resampler::factors_for_holes(const float* present, int pitch, const Box& part) const {
  std::vector<float> factors(voxel_count(part.extent) * pitch);
  std::vector<float> centres(factors.size());
  interpolate(present, pitch, part, factors.data());
  filter(present, pitch, part, centres.data(), WeightedSum{&Axis::centred});
#pragma omp simd
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = (centres[i] > 0 ? 1.0F : NAN) / factors[i];
  return factors;
}

void Resampler::pick_labels(const float* source, int pitch, const Box& part, float* to) const {
  filter(source, pitch, part, to, LabelPick{});
}

}  // namespace ag
