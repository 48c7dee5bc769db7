// Each function turns an operation into its kernel launches. Extents are read on the device, so the launches
// are sized for the GPU, never for the grid, and one graph serves every shape.
#pragma once

#include <functional>

#include "kernels/api/backend.h"
#include "kernels/cuda/calls.cuh"

namespace ag::cuda {

struct Gpu {
  int multiprocessors;
  size_t most_shared_bytes;  // of a block
};

// Past 48 kB of shared memory, a kernel has to ask first.
template <class Kernel>
void allow_shared_memory(Kernel* kernel, const Gpu& gpu) {
  AG_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(gpu.most_shared_bytes)));
}

struct Bound {
  size_t scratch_bytes;  // needed only while the operation runs
  std::function<void(cudaStream_t, void* scratch)> enqueue;
};

Bound bind(const LayerOperation& operation, const Gpu& gpu);
Bound bind(const TransferOperation& operation, const Gpu& gpu);
Bound bind(const GridOperation& operation, const Gpu& gpu);
Bound bind(const MappedOperation& operation, const Gpu& gpu);
Bound bind(const Multiply& operation, const Gpu& gpu);
Bound bind(const ExchangeOperation& operation, const Gpu& gpu);

RoofTests bind_roof_tests(const Gpu& gpu, cudaStream_t stream);

// Writes a few bytes by passing them as a kernel's argument, which needs neither pinned memory nor a wait.
inline constexpr size_t kMostPokeBytes = round_up(sizeof(Sample), size_t{16});
void poke(void* to, const void* from, size_t bytes, cudaStream_t stream);

// Fails if this build has no code for the current device.
cudaError_t probe_kernels();

}  // namespace ag::cuda
