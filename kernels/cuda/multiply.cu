// Batches of small matrix products. blockIdx.y is the product, and a thread takes one element at a time.
#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bind.cuh"
#include "kernels/math/multiply.h"

namespace ag::cuda {
namespace {

constexpr int kMultiplyThreads = 128;

__global__ void __launch_bounds__(kMultiplyThreads) multiply_kernel(const MatrixProduct* jobs) {
  const MatrixProduct job = jobs[blockIdx.y];
  for (int64_t i = first_item(); i < int64_t{job.rows} * job.columns; i += item_stride()) {
    const int row = static_cast<int>(i) / job.columns;
    const int column = static_cast<int>(i) % job.columns;
    math::finish_product(job, row, column, math::dot(job, row, column), math::product_scale(job));
  }
}

}  // namespace

Bound bind(const Multiply& operation, const Gpu& gpu) {
  const Launch shape{dim3(gpu.multiprocessors, operation.count), kMultiplyThreads};
  return {0, [=](cudaStream_t stream, void* /*scratch*/) {
            launch(multiply_kernel, shape, stream, operation.jobs);
          }};
}

}  // namespace ag::cuda
