// Batches of small matrix products, in register tiles of kRows rows by two vectors.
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

constexpr int kRows = HWY_TARGET == HWY_AVX3 ? 8 : 4;

template <int kVectors>
void multiply_tile(const MatrixProduct& job, int first_row, int column, float* dots) {
  const Floats tag;
  Vector sums[kRows * kVectors];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(tag);
  for (ptrdiff_t k = 0; k < job.depth; ++k) {
    const float* right = job.right + k * job.columns + column;
    const float* left = job.left + first_row * job.row_step + k * job.depth_step;
#pragma GCC unroll 24
    for (ptrdiff_t i = 0; i < ptrdiff_t{kRows} * kVectors; ++i) {
      sums[i] = hn::MulAdd(hn::Set(tag, left[i / kVectors * job.row_step]),
                           hn::LoadU(tag, right + i % kVectors * kLanes), sums[i]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], tag, dots + i / kVectors * job.columns + column + i % kVectors * kLanes);
  }
}

void multiply_rows(const MatrixProduct job, int first_row, float* HWY_RESTRICT dots) {
  const int rows = std::min(kRows, job.rows - first_row);
  const int vectorised = rows == kRows && job.right ? job.columns / kLanes * kLanes : 0;
  int done = 0;
  for (; done + 2 * kLanes <= vectorised; done += 2 * kLanes) multiply_tile<2>(job, first_row, done, dots);
  if (done < vectorised) multiply_tile<1>(job, first_row, done, dots);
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
