// Restriction, prolongation and their gradients. A thread sums and finishes four channels of one voxel.
#include "kernels/cuda/bind.cuh"
#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/transfer.h"

namespace ag::cuda {
namespace {

constexpr int kTransferThreads = 256;

template <class Epilogue, int kCount>
__global__ void __launch_bounds__(kTransferThreads, 2)
    transfer_kernel(const __grid_constant__ Transfer<Epilogue> op) {
  await_previous_kernel();
  const Grid grid = *op.grid;
  const Grid from = *op.from;
  const int pitch = op.input.pitch;
  // A thread keeps to the same channels, which saves a division for each voxel.
  const int voxel_threads = pitch / kCount;
  const int voxel_stride = static_cast<int>(item_stride()) / voxel_threads;
  const int first_voxel = static_cast<int>(first_item()) / voxel_threads;
  const int channel = static_cast<int>(first_item()) % voxel_threads * kCount;
  if (first_voxel >= voxel_stride) return;
  for (int64_t voxel = first_voxel; voxel < grid.padded_voxels(); voxel += voxel_stride) {
    const int64_t index = voxel * pitch + channel;
    Floats<kCount> sums{};
    if (voxel < grid.voxels()) {
      math::for_each_term(
          op, grid, from, math::position_of(grid.extent, voxel), voxel, [&](float factor, int64_t source) {
            add_scaled(sums, factor, load_floats<kCount>(op.input, index + (source - voxel) * pitch));
          });
    }
    if constexpr (kCount == 1) {
      scalar::finish(op.epilogue, index, sums.at[0], ScalarIo());
    } else {
      with_element(op.input.element, [&]<class Stored>(Stored /*element*/) {
        quad::HeldIo<Stored, Epilogue> held;
        held.read(op.epilogue, index);
        quad::finish(op.epilogue, index, quad::as_lanes(sums), held);
      });
    }
  }
}

template <class Epilogue>
Bound bind_transfer(const Transfer<Epilogue>& op, const Gpu& gpu) {
  const auto kernel = op.input.pitch < 4 ? transfer_kernel<Epilogue, 1> : transfer_kernel<Epilogue, 4>;
  const Launch shape{dim3(8 * gpu.multiprocessors), kTransferThreads};
  return {0, [=](cudaStream_t stream, void* /*scratch*/) { launch_early(kernel, shape, stream, op); }};
}

}  // namespace

Bound bind(const TransferOperation& operation, const Gpu& gpu) {
  return std::visit([&](const auto& op) { return bind_transfer(op, gpu); }, operation);
}

}  // namespace ag::cuda
