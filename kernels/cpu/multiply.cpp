// Batches of small matrix products, in register tiles of kRows rows by one vector.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/multiply.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/lanes-inl.h"
#include "kernels/math/multiply.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRows = 8;

void multiply_rows(const MatrixProduct job, int first_row, float* dots) {
  const Floats tag;
  const int rows = std::min(kRows, job.rows - first_row);
  const int vectorised = rows == kRows ? job.columns / kLanes * kLanes : 0;
  for (int column = 0; column < vectorised; column += kLanes) {
    Vector sums[kRows];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = hn::Zero(tag);
    for (ptrdiff_t k = 0; k < job.depth; ++k) {
      const Vector right = hn::LoadU(tag, job.right + k * job.columns + column);
      const float* left = job.left + first_row * job.row_step + k * job.depth_step;
#pragma GCC unroll 8
      for (ptrdiff_t r = 0; r < kRows; ++r) {
        sums[r] = hn::MulAdd(hn::Set(tag, left[r * job.row_step]), right, sums[r]);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) hn::StoreU(sums[r], tag, dots + r * job.columns + column);
  }
  const float scale = math::product_scale(job);
  for (int r = 0; r < rows; ++r, dots += job.columns) {
    for (int column = vectorised; column < job.columns; ++column) {
      dots[column] = math::dot(job, first_row + r, column);
    }
    for (int column = 0; column < job.columns; ++column) {
      math::finish_product(job, first_row + r, column, dots[column], scale);
    }
  }
}

Program bind_multiply(const Multiply& op, Team& team) {
  std::vector<std::pair<const MatrixProduct*, int>> strips;
  for (const MatrixProduct& job : std::span(op.jobs, op.count)) {
    team.reserve(0, size_t{kRows} * job.columns);
    for (int row = 0; row < job.rows; row += kRows) strips.emplace_back(&job, row);
  }
  return [strips, &team] {
    team.run(std::ssize(strips), [&](int64_t task, float* scratch) {
      multiply_rows(*strips[task].first, strips[task].second, scratch);
    });
  };
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_multiply);

Program bind(const Multiply& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_multiply)(operation, team);
}

}  // namespace ag::cpu
#endif
