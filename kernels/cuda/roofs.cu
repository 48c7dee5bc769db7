// The most that the GPU can do: fp32 multiply-adds in registers, and a copy far larger than its cache.
#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bind.cuh"

namespace ag::cuda {
namespace {

constexpr int kRoofThreads = 256;
constexpr int kRoofChains = 8;

__global__ void __launch_bounds__(kRoofThreads)
    multiply_add_kernel(int rounds, float factor, float* results) {
  Floats<kRoofChains> sums;
#pragma unroll
  for (int i = 0; i < kRoofChains; ++i) sums.at[i] = static_cast<float>(thread_index() + i);
#pragma unroll 16
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (float& sum : sums.at) sum = sum * factor + 1;
  }
  store_floats(results + first_item() * kRoofChains, sums);
}

__global__ void __launch_bounds__(kRoofThreads) copy_kernel(const float* from, float* to, int64_t floats) {
#pragma unroll 4
  for (int64_t i = 4 * first_item(); i < floats; i += 4 * item_stride())
    store_floats(to + i, load_floats<4>(from + i));
}

}  // namespace

RoofTests bind_roof_tests(const Gpu& gpu, cudaStream_t stream) {
  const Launch shape{dim3(8 * gpu.multiprocessors), kRoofThreads};
  const int rounds = 128 * gpu.multiprocessors;
  const int64_t floats = int64_t{gpu.multiprocessors} << 19U;
  const Buffer buffer = allocate_on_device(2 * floats * sizeof(float));
  auto* first = static_cast<float*>(buffer.get());
  AG_CUDA(cudaMemsetAsync(first, 1, floats * sizeof(float), stream));
  return {{[=, kept = buffer] { launch(multiply_add_kernel, shape, stream, rounds, 0.5F, first); },
           2.0 * kRoofChains * rounds * shape.blocks.x * kRoofThreads},
          {[=, kept = buffer] { launch(copy_kernel, shape, stream, first, first + floats, floats); },
           2.0 * sizeof(float) * static_cast<double>(floats)}};
}

}  // namespace ag::cuda
