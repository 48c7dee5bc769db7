// Restriction, prolongation, folding and their gradients. A thread gathers and finishes four channels of one
// voxel.
#include "kernels/cuda/bind.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/transfer.h"

namespace ag::cuda {
namespace {

constexpr int kTransferThreads = 256;

template <class Epilogue, int kCount, bool kFolds>
__global__ void __launch_bounds__(kTransferThreads, 2)
    transfer_kernel(const __grid_constant__ Transfer<Epilogue> op) {
  const Grid grid = *op.grid;
  const Grid from = *op.from;
  const int pitch = result_of(op.epilogue).pitch;
  const int64_t elements = grid.padded_voxels() * pitch;
  for (int64_t index = first_item() * kCount; index < elements; index += item_stride() * kCount) {
    const int64_t voxel = index / pitch;
    Floats<kCount> sums{};
    if constexpr (kFolds) {
      const int channel = static_cast<int>(index - voxel * pitch);
      if (voxel < grid.voxels() && channel < result_of(op.epilogue).channels) {
        const Extent position = math::position_of(grid.extent, voxel);
        const int length = math::run_length(op);
        const int64_t source = math::source_of_run(op, math::PlaneGrids(op, grid, from, position[0]),
                                                   position, voxel, channel / length);
        if (source != math::kZeros) sums = load_floats<kCount>(op.input, source + channel % length);
      }
    } else if (voxel < grid.voxels()) {
      math::for_each_term(
          op, grid, from, math::position_of(grid.extent, voxel), voxel, [&](float factor, int64_t source) {
            add_scaled(sums, factor, load_floats<kCount>(op.input, index + (source - voxel) * pitch));
          });
    }
    if constexpr (kCount == 1) {
      scalar::finish(op.epilogue, index, sums.at[0], ScalarIo());
    } else {
      with_element<__nv_bfloat16>(op.input.element, [&]<class Stored>(Stored /*element*/) {
        quad::HeldIo<Stored, Epilogue> held;
        held.read(op.epilogue, index);
        quad::finish(op.epilogue, index, quad::as_lanes(sums), held);
      });
    }
  }
}

template <class Epilogue>
Bound bind_transfer(const Transfer<Epilogue>& op, const Gpu& gpu) {
  const auto summing =
      op.input.pitch < 4 ? transfer_kernel<Epilogue, 1, false> : transfer_kernel<Epilogue, 4, false>;
  const auto folding =
      math::run_length(op) % 4 != 0 ? transfer_kernel<Epilogue, 1, true> : transfer_kernel<Epilogue, 4, true>;
  const auto kernel = op.folds ? folding : summing;
  const Launch shape{dim3(8 * gpu.multiprocessors), kTransferThreads};
  return {0, [=](cudaStream_t stream, void* /*scratch*/) { launch(kernel, shape, stream, op); }};
}

}  // namespace

Bound bind(const TransferOperation& operation, const Gpu& gpu) {
  return std::visit([&](const auto& op) { return bind_transfer(op, gpu); }, operation);
}

}  // namespace ag::cuda
