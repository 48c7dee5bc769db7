// Operations that need each voxel's position. A thread takes one voxel at a time.
#include <algorithm>

#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bind.cuh"
#include "kernels/math/augment.h"
#include "kernels/math/lanes.h"
#include "kernels/math/transfer.h"

namespace ag::cuda {
namespace {

constexpr int kGridThreads = 256;
constexpr int kMostSharedCells = 4096;

// Without a source, every element becomes `fill`.
AG_DEVICE void copy_voxel(const float* source, float fill, const Tensor& tensor, int64_t voxel) {
  const int64_t first = voxel * tensor.pitch;
  if (tensor.pitch < 4) {
    for (int c = 0; c < tensor.pitch; ++c) ScalarIo().store(tensor, first + c, source ? source[c] : fill);
    return;
  }
  for (int c = 0; c < tensor.pitch; c += 4) {
    store_floats<4>(tensor, first + c,
                    source ? load_floats<4>(source + c) : Floats<4>{{fill, fill, fill, fill}});
  }
}

__global__ void __launch_bounds__(kGridThreads) crop_kernel(const __grid_constant__ Crop op) {
  const Sample& sample = *op.sample;
  const VolumeView& volume = sample.volume;
  for (int64_t v = first_item(); v < sample.grid().padded_voxels(); v += item_stride()) {
    const bool inside = v < sample.grid().voxels();
    const auto [z, y, x] = math::position_of(sample.grid().extent, v);
    const int64_t from = math::source_voxel(sample, z, y, x);
    copy_voxel(inside ? volume.input + from * op.input.pitch : nullptr, 0, op.input, v);
    if (inside && volume.mask) op.mask[v] = volume.mask[from];
    if (!op.target) continue;
    const bool counted = math::contains(sample.counted, 0, z) && math::contains(sample.counted, 1, y) &&
                         math::contains(sample.counted, 2, x);
    copy_voxel(counted ? volume.target + from * op.target.pitch : nullptr,
               std::numeric_limits<float>::quiet_NaN(), op.target, v);
  }
}

__global__ void __launch_bounds__(kGridThreads) connect_kernel(const __grid_constant__ Connect op) {
  const Grid grid = *op.grid;
  const math::TapOffsets offsets = math::tap_offsets(grid, op.dilation);
  for (int64_t v = first_item(); v < grid.padded_voxels(); v += item_stride()) {
    unsigned link = 0;
    if (v < grid.voxels()) {
      const Extent position = math::position_of(grid.extent, v);
      link = math::present_bit(kSelfTap);
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) link |= math::axis_link(grid, axis, position[axis], op.dilation);
      if (grid.masked) link = math::masked_link(link, op.mask + v, offsets);
    }
    op.links[v] = static_cast<Link>(link);
  }
}

// Integer atomics are exact in any order. A small matrix is counted in shared memory first.
__global__ void __launch_bounds__(kGridThreads)
    tally_kernel(const __grid_constant__ Tally op, int shared_cells) {
  using Count = unsigned long long;  // NOLINT(google-runtime-int): the type that atomicAdd takes
  auto* counts = reinterpret_cast<Count*>(op.counts);
  auto* own = shared_memory<unsigned>();
  for (int cell = thread_index(); cell < shared_cells; cell += kGridThreads) own[cell] = 0;
  __syncthreads();
  for (int64_t v = first_item(); v < op.grid->voxels(); v += item_stride()) {
    const int cell = math::confusion_cell(op, v);
    if (cell < 0) continue;
    if (shared_cells > 0) {
      atomicAdd(own + cell, 1U);
    } else {
      atomicAdd(counts + cell, Count{1});
    }
  }
  __syncthreads();
  for (int cell = thread_index(); cell < shared_cells; cell += kGridThreads) {
    if (own[cell] != 0) atomicAdd(counts + cell, Count{own[cell]});
  }
}

// The operations that math::at_voxel describes.
template <class Op>
__global__ void __launch_bounds__(kGridThreads, 2) voxel_kernel(const __grid_constant__ Op op) {
  if (math::is_idle(op)) return;
  const Grid grid = *op.grid;
  for (int64_t v = first_item(); v < grid.padded_voxels(); v += item_stride()) {
    if (v < grid.voxels()) {
      math::at_voxel(op, math::position_of(grid.extent, v), v, ScalarIo());
    } else {
      math::at_padding(op, v, ScalarIo());
    }
  }
}

using PokedBytes = Pack<unsigned char, kMostPokeBytes>;

__global__ void poke_kernel(unsigned char* to, const __grid_constant__ PokedBytes from, int bytes) {
  for (int i = thread_index(); i < bytes; i += static_cast<int>(blockDim.x)) to[i] = from.at[i];
}

template <class Op>
void enqueue(const Op& op, const Launch& shape, cudaStream_t stream) {
  launch(voxel_kernel<Op>, shape, stream, op);
}

void enqueue(const Crop& op, const Launch& shape, cudaStream_t stream) {
  launch(crop_kernel, shape, stream, op);
}
void enqueue(const Connect& op, const Launch& shape, cudaStream_t stream) {
  launch(connect_kernel, shape, stream, op);
}

void enqueue(const Tally& op, const Launch& shape, cudaStream_t stream) {
  const int cells = op.classes * op.classes;
  const int shared_cells = cells <= kMostSharedCells ? cells : 0;
  AG_CUDA(cudaMemsetAsync(op.counts, 0, sizeof(uint64_t) * cells, stream));
  launch(tally_kernel, {shape.blocks, shape.threads, sizeof(unsigned) * shared_cells}, stream, op,
         shared_cells);
}

}  // namespace

Bound bind(const GridOperation& operation, const Gpu& gpu) {
  const Launch shape{dim3(8 * gpu.multiprocessors), kGridThreads};
  return {0, [=](cudaStream_t stream, void* /*scratch*/) {
            std::visit([&](const auto& op) { enqueue(op, shape, stream); }, operation);
          }};
}

void poke(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  PokedBytes argument{};
  std::copy_n(static_cast<const unsigned char*>(from), bytes, argument.at);
  launch(poke_kernel, {dim3(1), kGridThreads}, stream, static_cast<unsigned char*>(to), argument,
         static_cast<int>(bytes));
}

cudaError_t probe_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, poke_kernel);
}

}  // namespace ag::cuda
