#include "engine/hausdorff.h"

#include <algorithm>
#include <cmath>

#include "base/statistics.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// The voxels of a set that have a face towards its outside or the volume's edge. A flat axis has no such
// faces.
std::vector<Extent> surface_of(const std::vector<uint8_t>& sets, unsigned bit, const Extent& extent) {
  const std::array<int64_t, 3> strides{int64_t{extent[1]} * extent[2], extent[2], 1};
  std::vector<Extent> surface;
  Extent at{};
  for (int64_t v = 0; v < std::ssize(sets); ++v, math::step_position(extent, at)) {
    if ((sets[v] & bit) == 0) continue;
    bool exposed = false;
    for (int a = 0; a < 3; ++a) {
      exposed |= extent[a] > 1 && (at[a] == 0 || at[a] == extent[a] - 1 ||
                                   (sets[v - strides[a]] & sets[v + strides[a]] & bit) == 0);
    }
    if (exposed) surface.push_back(at);
  }
  return surface;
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

double directed_95(const std::vector<Extent>& from, const std::vector<Extent>& to, const Box& box,
                   const Spacing& spacing) {
  const auto index = [&](const Extent& at) {
    return math::flat_index(box.extent, at[0] - box.origin[0], at[1] - box.origin[1], at[2] - box.origin[2]);
  };
  std::vector<float> squares(voxel_count(box.extent), INFINITY);
  for (const Extent& at : to) squares[index(at)] = 0;
  LineTransform transform;
  int64_t stride = 1;
  for (int axis = 2; axis >= 0; stride *= box.extent[axis--]) {
    for (int64_t block = 0; block < std::ssize(squares); block += stride * box.extent[axis]) {
      for (int64_t line = 0; line < stride; ++line) {
        transform.apply(&squares[block + line], box.extent[axis], stride, spacing[axis]);
      }
    }
  }
  std::vector<float> distances;
  distances.reserve(from.size());
  for (const Extent& at : from) distances.push_back(std::sqrt(squares[index(at)]));
  return percentile(distances, 95);
}

}  // namespace

double hausdorff_95(const std::vector<uint8_t>& sets, const Extent& extent, const Spacing& spacing) {
  const std::vector<Extent> first = surface_of(sets, 1, extent);
  const std::vector<Extent> second = surface_of(sets, 2, extent);
  if (first.empty() || second.empty()) return NAN;
  // No nearest voxel lies outside the box around both surfaces.
  Box box{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto along = [&](const Extent& at) { return at[axis]; };
    const auto [first_low, first_high] = std::ranges::minmax(first, {}, along);
    const auto [second_low, second_high] = std::ranges::minmax(second, {}, along);
    box.origin[axis] = std::min(first_low[axis], second_low[axis]);
    box.extent[axis] = std::max(first_high[axis], second_high[axis]) - box.origin[axis] + 1;
  }
  return std::max(directed_95(first, second, box, spacing), directed_95(second, first, box, spacing));
}

}  // namespace ag
