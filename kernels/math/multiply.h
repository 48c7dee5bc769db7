// One element of a small matrix product.
#pragma once

#include <cmath>

#include "kernels/api/operations.h"

namespace ag::math {

// The same for every element of a product. A matrix of zeros stays one.
AG_INLINE float product_scale(const MatrixProduct& job) {
  if (!job.gram) return 1;
  float trace = 1e-30F;
  for (int i = 0; i < job.columns; ++i) trace += job.gram[i * job.columns + i];
  return 1 / (job.by_root ? std::sqrt(trace) : trace);
}

AG_INLINE float dot(const MatrixProduct& job, int row, int column) {
  if (!job.right) return job.left ? job.left[row * job.row_step + column * job.depth_step] : 0;
  float sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 32  // a thread has nothing else to do while it waits for these loads
#endif
  for (int k = 0; k < job.depth; ++k) {
    sum += job.left[row * job.row_step + k * job.depth_step] * job.right[k * job.columns + column];
  }
  return sum;
}

AG_INLINE void finish_product(const MatrixProduct& job, int row, int column, float dot, float scale) {
  const int index = row * job.columns + column;
  const float addend = job.addend ? job.addend_factor * job.addend[index] : 0;
  job.result[index] = scale * (job.factor * dot + addend + (row == column ? job.diagonal : 0));
}

}  // namespace ag::math
