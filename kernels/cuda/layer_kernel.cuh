// The fused layer kernel.
//
//   forward    result = gathered(input) @ W + bias
//   backward   result = gathered(gradient) @ W^T,  dW^T += gathered(gradient)^T @ input,  by adjoint taps
//
// Each warp works alone, on one tile of 32 voxels after another, so no barrier holds up a block. It gathers a
// slab from the caches straight into the registers that the tensor cores read. The order of the panel's
// columns is free as long as the weights are packed to match, so a thread's operands are 16 consecutive
// bytes.
//
// A block computes kWidth channels of the result. Its warps hold kHeldColumns columns of the weight gradient
// in registers. blockIdx.y says which channels, and which columns.
#pragma once

#include "kernels/cuda/epilogue.cuh"
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/tile_order.cuh"
#include "kernels/cuda/weight_gradient.cuh"
#include "kernels/math/needed.h"

namespace ag::cuda {

// What a block works out once. In shared memory it takes no registers. The warps' memory follows it.
struct alignas(16) BlockState {
  TileOffsets offsets;
  TileOrder order;
  math::Needed needed;
};

template <class T, int kWidth, int kHeldColumns>
struct LayerShape {
  using Memory = TileMemory<T, kWidth>;

  // As many as have registers enough.
#ifdef AG_MANY
  static constexpr int kMostWarps = kHeldColumns == 0 ? 16 : kHeldColumns * kWidth <= 2048 ? 12 : 8;
#else
  static constexpr int kMostWarps = kHeldColumns == 0              ? (kWidth * sizeof(T) > 64 ? 12 : 16)
                                    : kHeldColumns * kWidth <= 512 ? 12
                                                                   : 8;
#endif
  static constexpr int kWarpBytes = sizeof(Memory) - (kHeldColumns > 0 ? 0 : sizeof(Memory::other));
  static constexpr int kSlabWeights = kWidth * kSlabPieces;  // pieces
  static constexpr int kPartialFloats = kHeldColumns * kWidth + kBiasChannels;
};

// result += slab @ weights
template <class T, int kAcross>
AG_DEVICE void add_product(Sums<2, kAcross>& result, const Piece (&rows)[kThreadRows],
                           const Piece (&weights)[kAcross]) {
  constexpr bool kFromZero = std::is_same_v<T, float> && kHasTensorCores;
  Words<4> left[2][2];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int word = i / 2 * 2;
    const Piece* pair = rows + i % 2 * 2;
    left[i / 2][i % 2] = {{pair[0].at[word], pair[1].at[word], pair[0].at[word + 1], pair[1].at[word + 1]}};
  }
#pragma unroll
  for (int across = 0; across < kAcross; ++across) {
    Sums<2, 1> sums;
    if (!kFromZero) sums = {{{result.at[0][across]}, {result.at[1][across]}}};
    const uint32_t* words = weights[across].at;
    const Words<2> right[2][1] = {{{{words[0], words[1]}}}, {{{words[2], words[3]}}}};
    multiply_add<T>(sums, left, right);
#pragma unroll
    for (int down = 0; down < 2; ++down) {
      if (kFromZero) add_scaled(sums.at[down][0], 1.0F, result.at[down][across]);
      result.at[down][across] = sums.at[down][0];
    }
  }
}

AG_DEVICE void prefetch_voxel(const Tensor& tensor, unsigned voxel, unsigned stride) {
  const auto voxel_bytes = static_cast<unsigned>(tensor.voxel_bytes());
  const auto* bytes = static_cast<const std::byte*>(global_element(tensor.data, voxel, voxel_bytes));
  prefetch_to_l2(bytes);
#pragma unroll 1
  for (unsigned i = stride; i < voxel_bytes; i += stride) prefetch_to_l2(bytes + i);
}

// Asks for what a tile will read from the card's memory, with a thread for each voxel. Of the gathered tensor
// that is the tap up z, since the other taps land on what earlier tiles have asked for.
template <class Epilogue>
AG_DEVICE void prefetch_tile(const LayerJob<Epilogue>& job, const TileOffsets& offsets, Tile tile) {
  constexpr int kUpZ = 1;
  if (lane_index() >= tile.voxels) return;
  const unsigned voxel = tile.first + lane_index();
  const unsigned shifted = voxel + offsets.direct[kUpZ];
  const unsigned ahead = job.stencil.matrix[kUpZ] != kUnusedTap && shifted < offsets.voxels ? shifted : voxel;
  prefetch_voxel(job.source, ahead, job.knobs.stride);
  prefetch_to_l2(job.stencil.links + voxel);
  if (job.stencil.there[0]) prefetch_to_l2(job.stencil.there[0] + ahead);
  if (job.epilogue.skip && job.weights && job.epilogue.skip.data != job.source.data)
    prefetch_voxel(job.epilogue.skip, voxel, job.knobs.stride);
  if constexpr (std::is_same_v<Epilogue, BackwardEpilogue>) {
    if (job.other) prefetch_voxel(job.other, voxel, job.knobs.stride);
    if (job.weights && job.epilogue.signs)
      prefetch_to_l2(global_element(job.epilogue.signs, voxel, job.pitch));
  }
}

template <class Epilogue, class T, int kWidth, int kHeldColumns>
__global__ void __launch_bounds__(LayerShape<T, kWidth, kHeldColumns>::kMostWarps* kWarp, 1)
    layer_kernel(const __grid_constant__ LayerJob<Epilogue> job) {
  // The back end never launches bf16 on a GPU that lacks it.
  if constexpr (std::is_same_v<T, float> || kHasTensorCores) {
    using Shape = LayerShape<T, kWidth, kHeldColumns>;
    using Gradient = WeightGradient<T, kWidth, std::max(kHeldColumns, kSlabColumns<T>)>;
    constexpr bool kHasGradient = kHeldColumns > 0;
    constexpr int kAcross = kWidth / kMmaColumns;

    const int task = static_cast<int>(blockIdx.y);
    const int widths = ceil_div(job.pitch, kWidth);
    const int first_channel = task % widths * kWidth;
    const int first_slab = task / widths * Gradient::kSlabs;
    const int end_slab = kHasGradient ? std::min(first_slab + Gradient::kSlabs, job.slabs) : job.slabs;
    auto& state = *shared_memory<BlockState>();
    auto& memory = *shared_memory<typename Shape::Memory>(sizeof state + warp_index() * Shape::kWarpBytes);

    await_previous_kernel();
    const Grid& grid = *job.stencil.grid;
    const Shares shares(grid, static_cast<int>(gridDim.x), static_cast<int>(blockDim.x) / kWarp);
    if (static_cast<int>(blockIdx.x) >= shares.busy_blocks) return;
    const bool has_product = !kHasGradient || job.weights;
    const Piece* weights = has_product ? job.weights + task * job.slabs * Shape::kSlabWeights : nullptr;
    if (job.weights_offset > 0) {
      auto* copy = shared_memory<Piece>(job.weights_offset);
      for (int i = thread_index(); i < job.slabs * Shape::kSlabWeights; i += static_cast<int>(blockDim.x)) {
        __pipeline_memcpy_async(copy + i, weights + i, sizeof(Piece));
      }
      __pipeline_commit();
      weights = copy;
    }
    if (thread_index() == 0) {
      state = {{grid, job.stencil.dilation},
               {grid, job.stencil.dilation, job.knobs.zs, job.knobs.ys},
               {grid, job.margin}};
    }
    __pipeline_wait_prior(0);
    __syncthreads();  // the state and the weights are in place

    Gradient gradient;
    const int places_a_round = shares.busy_blocks * shares.busy_warps;
    int place = warp_index() < shares.busy_warps
                    ? static_cast<int>(blockIdx.x) * shares.busy_warps + warp_index()
                    : shares.tiles;
    for (Tile next = state.order.at(place); next.voxels > 0;) {
      const Tile tile = next;
      next = state.order.at(place += places_a_round);
      if (std::is_same_v<Epilogue, ForwardEpilogue> && job.margin[0] != kWholeGrid &&
          !state.needed.meets(tile.first, tile.voxels)) {
        continue;
      }
      if constexpr (kHasGradient) Gradient::stage(job.other, first_channel, tile, memory);
      if (job.knobs.prefetch == 1) prefetch_tile(job, state.offsets, tile);
      find_taps(job.stencil, state.offsets, tile, memory.gathering.taps);
      __syncwarp();  // the taps are in place

      Gather<T> gather(job.source, job.pieces, memory.gathering.taps);
      gather.load(first_slab);
      if (job.knobs.prefetch == 2) prefetch_tile(job, state.offsets, next);
      Sums<2, kAcross> result;
#pragma unroll 1
      for (int slab = first_slab; slab < end_slab; ++slab) {
        Piece rows[kThreadRows];
        gather.sum(rows);
        if constexpr (kHasGradient) Gradient::stage(rows, memory);
        if (slab + 1 < end_slab) gather.load(slab + 1);
        if (has_product) {
          Piece slab_weights[kAcross];
#pragma unroll
          for (int i = 0; i < kAcross; ++i)
            slab_weights[i] = weights[(slab * kAcross + i) * kWarp + lane_index()];
          add_product<T>(result, rows, slab_weights);
        }
        if constexpr (kHasGradient) gradient.add(slab - first_slab, memory);
      }
      if (job.knobs.prefetch == 3) prefetch_tile(job, state.offsets, next);
      if (kHasGradient && task * kBiasChannels < job.summed.pitch) {
        gradient.add_to_bias(job.summed, task * kBiasChannels, tile);
      }
      if (!has_product) continue;
      finish_reading();
      result.store(memory.result[0], kWidth + Shape::Memory::kPad);
      __syncwarp();  // the result is in place
      finish_tile(job, first_channel, tile, memory);
      finish_reading();
    }
    if constexpr (kHasGradient) {
      gradient.leave(end_slab - first_slab, job.summed.pitch, shares.busy_warps, memory, Shape::kWarpBytes,
                     job.partials + (int64_t{task} * gridDim.x + blockIdx.x) * Shape::kPartialFloats);
    }
  }
}

}  // namespace ag::cuda
