#include "data/runs.h"

#include <cstring>

namespace ag {
namespace {

template <class Label>
int end_of_run(const Label* row, int begin, int length) {
  constexpr int kAtOnce = 8;
  int end = begin + 1;
  while (end + kAtOnce <= length && std::memcmp(row + end, row + end - 1, kAtOnce * sizeof *row) == 0)
    end += kAtOnce;
  while (end < length && row[end] == row[begin]) ++end;
  return end;
}

template <class Label>
LabelRuns runs_in(const Label* row, const Box& box, int background) {
  LabelRuns runs;
  const auto [front, top, left] = box.origin;
  const int length = box.extent[2];
  for (int z = front; z < front + box.extent[0]; ++z) {
    for (int y = top; y < top + box.extent[1]; ++y, row += length) {
      for (int begin = 0, end = 0; begin < length; begin = end) {
        end = end_of_run(row, begin, length);
        if (row[begin] != background) runs.push_back({z, y, left + begin, left + end, row[begin]});
      }
    }
  }
  return runs;
}

}  // namespace

LabelRuns find_runs(std::span<const int16_t> labels, const Box& box, int background) {
  return runs_in(labels.data(), box, background);
}

LabelRuns find_runs(std::span<const int32_t> labels, const Box& box, int background) {
  return runs_in(labels.data(), box, background);
}

Box intersection(const Box& a, const Box& b) {
  Box both;
  for (int axis = 0; axis < 3; ++axis) {
    both.origin[axis] = std::max(a.origin[axis], b.origin[axis]);
    const int64_t end =
        std::min(int64_t{a.origin[axis]} + a.extent[axis], int64_t{b.origin[axis]} + b.extent[axis]);
    both.extent[axis] = static_cast<int>(std::max<int64_t>(end - both.origin[axis], 0));
  }
  return both;
}

}  // namespace ag
