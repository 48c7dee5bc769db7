// Operations that walk a grid row by row. They are plain loops, which the compiler vectorises for each
// target.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/grid.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <atomic>
#include <cmath>
#include <limits>

#include "kernels/cpu/bfloat.h"
#include "kernels/cpu/bind.h"
#include "kernels/math/augment.h"
#include "kernels/math/lanes.h"
#include "kernels/math/transfer.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kVoxelsPerTask = 2048;
constexpr float kNotCounted = std::numeric_limits<float>::quiet_NaN();

// Calls body(a run of the grid's rows).
template <class Body>
void for_each_part(const Grid& grid, const Team& team, const Body& body) {
  const int64_t rows = int64_t{grid.extent[0]} * grid.extent[1];
  const int64_t tasks = std::min(rows, task_count(grid.voxels(), kVoxelsPerTask));
  team.run(tasks, [&](int64_t task, float* /*scratch*/) HWY_ATTR { body(part_of(rows, tasks, task)); });
}

// Calls body(z, y, index of the row's first voxel).
template <class Body>
AG_INLINE void walk_rows(const Grid& grid, Range rows, const Body& body) {
  auto z = static_cast<int>(rows.begin / grid.extent[1]);
  auto y = static_cast<int>(rows.begin % grid.extent[1]);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    body(z, y, row * grid.extent[2]);
    if (++y == grid.extent[1]) {
      y = 0;
      ++z;
    }
  }
}

template <class Body>
void for_each_row(const Grid& grid, const Team& team, const Body& body) {
  for_each_part(grid, team, [&](Range rows) HWY_ATTR { walk_rows(grid, rows, body); });
}

void fill(const Tensor& tensor, int64_t begin, int64_t end, float value) {
  with_elements(tensor, [&]<class T>(T* values) HWY_ATTR {
    std::fill(values + begin * tensor.pitch, values + end * tensor.pitch, static_cast<T>(value));
  });
}

void copy_voxels(const Crop& op, int64_t from, int64_t to, int64_t count) {
  const VolumeView& volume = op.sample->volume;
  const auto copy = [&](const float* source, const Tensor& tensor) {
    with_elements(tensor, [&]<class T>(T* __restrict values) HWY_ATTR {
      const int64_t pitch = tensor.pitch;
      for (int64_t i = 0; i < count * pitch; ++i)
        values[to * pitch + i] = static_cast<T>(source[from * pitch + i]);
    });
  };
  copy(volume.input, op.input);
  if (op.target) copy(volume.target, op.target);
  if (volume.mask) std::copy_n(volume.mask + from, count, op.mask + to);
}

void crop_row(const Crop& op, int z, int y, int64_t row) {
  const Sample& sample = *op.sample;
  const int length = sample.grid().extent[2];
  copy_voxels(op, math::source_voxel(sample, z, y, 0), row, length);
  if (!op.target) return;
  const Box& box = sample.counted;
  const bool counted = math::contains(box, 0, z) && math::contains(box, 1, y);
  fill(op.target, row, row + (counted ? box.origin[2] : length), kNotCounted);
  fill(op.target, row + box.origin[2] + box.extent[2], row + length, kNotCounted);
}

void run(const Crop& op, const Team& team) {
  const Sample& sample = *op.sample;
  const Grid& grid = sample.grid();
  if (grid.extent == sample.volume.extent && (!op.target || sample.counted.extent == grid.extent)) {
    const int64_t tasks = task_count(grid.voxels(), kVoxelsPerTask);
    team.run(tasks, [&](int64_t task, float* /*scratch*/) {
      const Range part = part_of(grid.voxels(), tasks, task);
      copy_voxels(op, part.begin, part.begin, part.end - part.begin);
    });
  } else {
    for_each_row(grid, team, [&](int z, int y, int64_t row) HWY_ATTR { crop_row(op, z, y, row); });
  }
  fill(op.input, grid.voxels(), grid.padded_voxels(), 0);
  if (op.target) fill(op.target, grid.voxels(), grid.padded_voxels(), kNotCounted);
}

HWY_INLINE void mask_links(Link* HWY_RESTRICT links, const uint8_t* HWY_RESTRICT mask, int count,
                           unsigned link, const math::TapOffsets offsets) {
  for (int x = 0; x < count; ++x) links[x] = static_cast<Link>(math::masked_link(link, mask + x, offsets));
}

void run(const Connect& op, const Team& team) {
  const Grid grid = *op.grid;
  const math::TapOffsets offsets = math::tap_offsets(grid, op.dilation);
  // Before the mask, a row's links change at two places only: where each x tap crosses the edge.
  const int length = grid.extent[2];
  const int distance = std::min(math::tap_distance(grid, 2, op.dilation), length);
  const std::array cuts{0, std::min(distance, length - distance), std::max(distance, length - distance),
                        length};
  std::array<unsigned, 3> x_links{};
  for (int run = 0; run < 3; ++run) x_links[run] = math::axis_link(grid, 2, cuts[run], op.dilation);

  for_each_row(grid, team, [&](int z, int y, int64_t row) HWY_ATTR {
    const unsigned row_link = math::present_bit(kSelfTap) | math::axis_link(grid, 0, z, op.dilation) |
                              math::axis_link(grid, 1, y, op.dilation);
    for (int run = 0; run < 3; ++run) {
      const int64_t first = row + cuts[run];
      const int count = cuts[run + 1] - cuts[run];
      if (grid.masked) {
        mask_links(op.links + first, op.mask + first, count, row_link | x_links[run], offsets);
      } else {
        std::fill_n(op.links + first, count, static_cast<Link>(row_link | x_links[run]));
      }
    }
  });
  std::fill(op.links + grid.voxels(), op.links + grid.padded_voxels(), Link{0});
}

void run(const Tally& op, const Team& team) {
  const int cells = op.classes * op.classes;
  const int64_t voxels = op.grid->voxels();
  const int64_t tasks = task_count(voxels, std::max<int64_t>(kVoxelsPerTask, cells));
  std::fill_n(op.counts, cells, 0);
  team.run(tasks, [&](int64_t task, float* scratch) {
    auto* counts = reinterpret_cast<uint64_t*>(scratch);
    std::fill_n(counts, cells, 0);
    const Range part = part_of(voxels, tasks, task);
    for (int64_t v = part.begin; v < part.end; ++v) {
      if (const int cell = math::confusion_cell(op, v); cell >= 0) ++counts[cell];
    }
    for (int cell = 0; cell < cells; ++cell) {
      if (counts[cell] != 0) std::atomic_ref(op.counts[cell]) += counts[cell];
    }
  });
}

struct FloatIo {
  static float load(const Tensor& tensor, int64_t index) {
    return with_elements(tensor,
                         [&](const auto* values) HWY_ATTR { return static_cast<float>(values[index]); });
  }
  static void store(const Tensor& tensor, int64_t index, float value) {
    with_elements(tensor, [&]<class T>(T* values) HWY_ATTR { values[index] = static_cast<T>(value); });
  }
};

// The operations that math::at_voxel describes. With copies that no store can alias, the compiler keeps
// all that is the same for every voxel out of the loop.
template <class Op>
HWY_FLATTEN void run_rows(Op op, Range rows) {
  const Grid grid = *op.grid;
  op.grid = &grid;
  const auto walk = [&]() HWY_ATTR {
    walk_rows(grid, rows, [&](int z, int y, int64_t row) HWY_ATTR {
      for (int x = 0; x < grid.extent[2]; ++x) math::at_voxel(op, {z, y, x}, row + x, FloatIo());
    });
  };
  if constexpr (requires { op.sample; }) {
    const Sample sample = *op.sample;
    op.sample = &sample;
    walk();
  } else {
    const Grid fine = *op.fine;
    op.fine = &fine;
    walk();
  }
}

template <class Op>
void run(const Op& op, const Team& team) {
  if (math::is_idle(op)) return;
  const Grid& grid = *op.grid;
  for_each_part(grid, team, [&](Range rows) HWY_ATTR { run_rows(op, rows); });
  for (int64_t voxel = grid.voxels(); voxel < grid.padded_voxels(); ++voxel) {
    math::at_padding(op, voxel, FloatIo());
  }
}

// Without a mask, the cells of a row are alike but for the last, so only two of them are worked out.
void run(const Coarsen& op, const Team& team) {
  if (op.fine->masked || !op.share) return run<Coarsen>(op, team);
  const Grid grid = *op.grid;
  const int last = grid.extent[2] - 1;
  for_each_row(grid, team, [&](int z, int y, int64_t row) HWY_ATTR {
    Grid fine = *op.fine;
    math::align_to_sample(grid, z, grid, op.factor, fine);
    math::coarsen(op, fine, {z, y, 0}, row);
    std::fill_n(op.mask + row, last, op.mask[row]);
    math::for_each_child(grid, fine, {op.factor[0], op.factor[1], 1}, {z, y, 0}, [&](int64_t child) HWY_ATTR {
      const int64_t first = child + grid.origin[2] * (op.factor[2] - 1);
      std::fill_n(op.share + first, last * op.factor[2], float{op.share[first]});
    });
    math::coarsen(op, fine, {z, y, last}, row + last);
  });
}

Program bind_grid(const GridOperation& operation, Team& team) {
  if (const auto* tally = std::get_if<Tally>(&operation)) {
    team.reserve(0, size_t{2} * tally->classes * tally->classes);
  }
  return std::visit([&](const auto& op) -> Program { return [op, &team] { run(op, team); }; }, operation);
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_grid);

Program bind(const GridOperation& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_grid)(operation, team);
}

}  // namespace ag::cpu
#endif
