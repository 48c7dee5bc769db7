#include "metrics/hausdorff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "base/parallel.h"
#include "base/statistics.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr int kWordBits = 64;

// In order, and with the words joined that tiles had cut in two.
void settle(Surface& surface) {
  std::ranges::sort(surface, [](const SurfaceWord& a, const SurfaceWord& b) {
    return std::tie(a.row, a.first) < std::tie(b.row, b.first);
  });
  auto last = surface.begin();
  for (const SurfaceWord& word : surface) {
    if (word.row != last->row || word.first != last->first) *++last = word;
    last->bits |= word.bits;
  }
  surface.erase(last + 1, surface.end());
}

// Follows one row of a surface as x grows.
class RowCursor {
 public:
  RowCursor(const SurfaceWord* begin, const SurfaceWord* end, int64_t place)
      : next_(begin), end_(end), place_(place) {}

  int64_t place() const { return place_; }

  // To the nearest voxel of the row.
  int64_t distance(int x) {
    while (after_ < x) {
      if (bits_ == 0 && next_ == end_) return x - after_;
      if (bits_ == 0) bits_ = (next_++)->bits;
      before_ = after_;
      after_ = next_[-1].first + std::countr_zero(bits_);
      bits_ &= bits_ - 1;
    }
    return std::min(x - before_, after_ - x);
  }

 private:
  const SurfaceWord* next_;
  const SurfaceWord* end_;
  int64_t place_;  // in the plane of z and y
  uint64_t bits_ = 0;
  int64_t before_ = INT32_MIN;
  int64_t after_ = INT32_MIN;
};

std::vector<RowCursor> rows_of(const Surface& surface, const Box& box, int height) {
  std::vector<RowCursor> rows;
  for (auto word = surface.begin(); word != surface.end();) {
    const int64_t row = word->row;
    const auto end =
        std::find_if(word, surface.end(), [&](const SurfaceWord& other) { return other.row != row; });
    rows.emplace_back(&*word, &*word + (end - word),
                      (row / height - box.origin[0]) * box.extent[1] + row % height - box.origin[1]);
    word = end;
  }
  return rows;
}

// Felzenszwalb and Huttenlocher's pass: line[i] becomes the least of line[j] + (step (i - j))^2, found as the
// lower envelope of those parabolas.
class LineTransform {
 public:
  void apply(float* line, int length, int64_t stride, double step) {
    envelope_.clear();
    for (int i = 0; i < length; ++i) {
      if (std::isinf(line[i * stride])) continue;
      Parabola next{i * step, line[i * stride], -INFINITY};
      for (; !envelope_.empty(); envelope_.pop_back()) {
        const Parabola& last = envelope_.back();
        next.from =
            ((next.height - last.height) / (next.centre - last.centre) + next.centre + last.centre) / 2;
        if (next.from > last.from) break;
      }
      envelope_.push_back(next);
    }
    auto lowest = envelope_.begin();
    for (int i = 0; i < length && !envelope_.empty(); ++i) {
      while (lowest + 1 != envelope_.end() && lowest[1].from < i * step) ++lowest;
      line[i * stride] =
          static_cast<float>(lowest->height + (i * step - lowest->centre) * (i * step - lowest->centre));
    }
  }

 private:
  struct Parabola {
    double centre;
    double height;
    double from;  // where it becomes the lowest
  };

  std::vector<Parabola> envelope_;
};

// How many voxels lie at each squared distance.
using Distances = std::map<float, int64_t>;

// In each plane of constant x, the distances along x become distances in space by a pass along y and one
// along z.
Distances distances_over(int begin, int end, std::vector<RowCursor> from, std::vector<RowCursor> to,
                         const Box& box, const Spacing& spacing) {
  const int height = box.extent[1];
  std::vector<float> squares(int64_t{box.extent[0]} * height);
  std::vector<int64_t> asked;
  std::vector<bool> is_done;
  LineTransform transform;
  Distances distances;
  for (int x = begin; x < end; ++x) {
    asked.clear();
    for (RowCursor& row : from) {
      if (row.distance(x) == 0) asked.push_back(row.place());
    }
    if (asked.empty()) continue;
    std::ranges::fill(squares, INFINITY);
    for (RowCursor& row : to) {
      const double along = static_cast<double>(row.distance(x)) * spacing[2];
      squares[row.place()] = static_cast<float>(along * along);
    }
    for (size_t first = 0; first < squares.size(); first += height)
      transform.apply(&squares[first], height, 1, spacing[1]);
    is_done.assign(height, false);
    for (const int64_t place : asked) {
      if (!is_done[place % height])
        transform.apply(&squares[place % height], box.extent[0], height, spacing[0]);
      is_done[place % height] = true;
      ++distances[squares[place]];
    }
  }
  return distances;
}

double directed_95(const std::vector<RowCursor>& from, const std::vector<RowCursor>& to, const Box& box,
                   const Spacing& spacing) {
  Distances distances;
  int64_t count = 0;
  std::mutex mutex;
  const int64_t parts = host_threads();
  parallel_for(parts, [&](int64_t part) {
    const auto cut = [&](int64_t index) {
      return static_cast<int>(box.origin[2] + box.extent[2] * index / parts);
    };
    const Distances found = distances_over(cut(part), cut(part + 1), from, to, box, spacing);
    const std::scoped_lock lock(mutex);
    for (const auto& [square, voxels] : found) {
      distances[square] += voxels;
      count += voxels;
    }
  });
  const auto at_rank = [&](int64_t rank) {
    auto entry = distances.begin();
    while ((rank -= entry->second) >= 0) ++entry;
    return std::sqrt(double{entry->first});
  };
  const PercentilePlace place(count, 95);
  return place.between(at_rank(place.below), at_rank(place.above));
}

}  // namespace

void add_surfaces(std::span<const int16_t> labels, const Box& box, const Box& tile, const Extent& volume,
                  int background, std::span<Surface> surfaces) {
  const std::array<int64_t, 3> strides{int64_t{box.extent[1]} * box.extent[2], box.extent[2], 1};
  for (int z = tile.origin[0]; z < tile.origin[0] + tile.extent[0]; ++z) {
    for (int y = tile.origin[1]; y < tile.origin[1] + tile.extent[1]; ++y) {
      const int64_t row = int64_t{z} * volume[1] + y;
      int64_t v =
          math::flat_index(box.extent, z - box.origin[0], y - box.origin[1], tile.origin[2] - box.origin[2]);
      for (int x = tile.origin[2]; x < tile.origin[2] + tile.extent[2]; ++x, ++v) {
        const int16_t label = labels[v];
        const auto is_exposed = [&](int axis, int at) {
          return volume[axis] > 1 &&
                 (at == 0 || at == volume[axis] - 1 || labels[v - strides[axis]] != label ||
                  labels[v + strides[axis]] != label);
        };
        if (label < 0 || label == background || !(is_exposed(2, x) || is_exposed(1, y) || is_exposed(0, z)))
          continue;
        Surface& surface = surfaces[label];
        const int first = x / kWordBits * kWordBits;
        if (surface.empty() || surface.back().row != row || surface.back().first != first)
          surface.push_back({row, first, 0});
        surface.back().bits |= uint64_t{1} << static_cast<unsigned>(x - first);
      }
    }
  }
}

double hausdorff_95(Surface first, Surface second, const Extent& volume, const Spacing& spacing) {
  if (first.empty() || second.empty()) return NAN;
  // No nearest voxel lies outside the box around both surfaces.
  Extent low = volume;
  Extent high{};
  for (Surface* surface : {&first, &second}) {
    settle(*surface);
    for (const auto& [row, start, bits] : *surface) {
      const auto z = static_cast<int>(row / volume[1]);
      const auto y = static_cast<int>(row % volume[1]);
      low = {std::min(low[0], z), std::min(low[1], y), std::min(low[2], start + std::countr_zero(bits))};
      high = {std::max(high[0], z + 1), std::max(high[1], y + 1),
              std::max(high[2], start + kWordBits - std::countl_zero(bits))};
    }
  }
  const Box box{low, {high[0] - low[0], high[1] - low[1], high[2] - low[2]}};
  const std::array rows{rows_of(first, box, volume[1]), rows_of(second, box, volume[1])};
  return std::max(directed_95(rows[0], rows[1], box, spacing), directed_95(rows[1], rows[0], box, spacing));
}

}  // namespace ag
