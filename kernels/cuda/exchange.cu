// Tensors from and for other programs. A thread writes four channels of one voxel, or one of a narrower one.
#include "kernels/cuda/bind.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/strided.h"

namespace ag::cuda {
namespace {

constexpr int kExchangeThreads = 256;

AG_DEVICE bool voxel_exists(const Grid& grid, const uint8_t* mask, int64_t voxel) {
  return voxel < grid.voxels() && (!mask || mask[voxel] != 0);
}

template <int kCount>
__global__ void __launch_bounds__(kExchangeThreads, 2) import_kernel(const __grid_constant__ Import op) {
  const Grid grid = *op.grid;
  const StridedArray& source = op.source;
  const int pitch = op.epilogue.gated.pitch;
  const int64_t elements = grid.padded_voxels() * pitch;
  for (int64_t index = first_item() * kCount; index < elements; index += item_stride() * kCount) {
    const int64_t voxel = index / pitch;
    const auto channel = static_cast<int>(index - voxel * pitch);
    Floats<kCount> values{};
    if (voxel_exists(grid, op.mask, voxel)) {
      const int64_t first = math::offset_in(source, grid, math::position_of(grid.extent, voxel));
      with_element<__nv_bfloat16>(source.element, [&]<class Stored>(Stored /*element*/) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          if (channel + i >= source.channels) continue;
          const int64_t offset = first + (channel + i) * source.channel_stride;
          values.at[i] = load_floats<1>(static_cast<const Stored*>(source.data) + offset).at[0];
        }
      });
    }
    if constexpr (kCount == 1) {
      scalar::finish(op.epilogue, index, values.at[0], ScalarIo());
    } else {
      with_element<__nv_bfloat16>(op.epilogue.gated.element, [&]<class Stored>(Stored /*element*/) {
        quad::HeldIo<Stored, BackwardEpilogue> held;
        held.read(op.epilogue, index);
        quad::finish(op.epilogue, index, quad::as_lanes(values), held);
      });
    }
  }
}

template <int kCount>
__global__ void __launch_bounds__(kExchangeThreads) blank_kernel(const __grid_constant__ Blank op) {
  const Grid grid = *op.grid;
  const int pitch = op.tensor.pitch;
  const int64_t begin = op.mask ? 0 : grid.voxels() * pitch;
  const int64_t end = grid.padded_voxels() * pitch;
  for (int64_t index = begin + first_item() * kCount; index < end; index += item_stride() * kCount) {
    if (!voxel_exists(grid, op.mask, index / pitch)) store_floats<kCount>(op.tensor, index, {});
  }
}

auto exchange_kernel(const Import& op) {
  return op.epilogue.gated.pitch < 4 ? import_kernel<1> : import_kernel<4>;
}
auto exchange_kernel(const Blank& op) { return op.tensor.pitch < 4 ? blank_kernel<1> : blank_kernel<4>; }

}  // namespace

Bound bind(const ExchangeOperation& operation, const Gpu& gpu) {
  const Launch shape{dim3(8 * gpu.multiprocessors), kExchangeThreads};
  return {0, [=](cudaStream_t stream, void* /*scratch*/) {
            std::visit([&](const auto& op) { launch(exchange_kernel(op), shape, stream, op); }, operation);
          }};
}

}  // namespace ag::cuda
