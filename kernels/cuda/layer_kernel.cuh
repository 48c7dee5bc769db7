// The fused layer kernel. A block takes a run of tiles and kWidth channels of the other side (blockIdx.y).
//
//   forward    result = gathered(input) @ W + bias
//   backward   result = gathered(gradient) @ W^T,  dW^T += gathered(gradient)^T @ input,  by adjoint taps
//
// For each slab of the panel, the block gathers it and stages its weights in shared memory, and the warps
// multiply. The result stays in registers until the last slab, then passes through shared memory so that the
// tail reads and writes whole rows. A block sums its own weight gradient, tile after tile; collect_kernel
// adds the blocks in order.
#pragma once

#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/layer_job.cuh"
#include "kernels/cuda/products.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/needed.h"

namespace ag::cuda {

// Calls body(row, channel within the block, flat index, count tag) over the block's part of a tile's rows,
// four elements at a time where a voxel has that many.
template <int kWidth, class Body>
AG_DEVICE void for_each_run(Tile tile, int pitch, const Body& body) {
  const int first_channel = static_cast<int>(blockIdx.y) * kWidth;
  const auto index = [&](int row, int channel) {
    return int64_t{tile.first + row} * pitch + first_channel + channel;
  };
  if (pitch < 4) {
    for (int c = 0; thread_index() < tile.voxels && c < pitch; ++c) {
      body(thread_index(), c, index(thread_index(), c), std::integral_constant<int, 1>());
    }
    return;
  }
  const int across = (pitch < kWidth ? pitch : kWidth) / 4;
  const int channel = thread_index() % across * 4;
  const int step = kLayerThreads / across;
  if (first_channel + channel >= pitch || thread_index() >= step * across) return;
#pragma unroll 2
  for (int row = thread_index() / across; row < tile.voxels; row += step) {
    body(row, channel, index(row, channel), std::integral_constant<int, 4>());
  }
}

template <class T, int kWidth>
AG_DEVICE void stage_weights(const T* packed, int depth, TileMemory<T, kWidth>& memory) {
  constexpr int kCount = 16 / sizeof(T);
  using Run = Pack<T, kCount>;
  for (int i = thread_index() * kCount; i < depth * kWidth; i += kLayerThreads * kCount) {
    *reinterpret_cast<Run*>(&memory.weights[i / kWidth][i % kWidth]) =
        *reinterpret_cast<const Run*>(packed + i);
  }
}

// Rows and channels that it does not write keep what they had: zeros, or an earlier tile's finite values.
// Such rows meet the panel's zeros, and such channels are never collected.
template <class T, int kWidth>
AG_DEVICE void stage_other(const Tensor& other, Tile tile, TileMemory<T, kWidth>& memory) {
  for_each_run<kWidth>(tile, other.pitch, [&](int row, int channel, int64_t index, auto count) {
    store_floats(&memory.other[row][channel], load_floats<decltype(count)::value>(other, index));
  });
}

template <int kCount>
AG_DEVICE void add_to_bias(const Tensor& gradient, Tile tile, int rows, float* sums) {
  for (int i = thread_index() * kCount; i < rows * gradient.pitch; i += kLayerThreads * kCount) {
    Floats<kCount> sum = load_floats<kCount>(sums + i);
#pragma unroll 4
    for (int at = i; at < tile.voxels * gradient.pitch; at += rows * gradient.pitch) {
      add_scaled(sum, 1.0F, load_floats<kCount>(gradient, int64_t{tile.first} * gradient.pitch + at));
    }
    store_floats(sums + i, sum);
  }
}

template <class T, int kWidth>
AG_DEVICE void add_to_weights(const TileMemory<T, kWidth>& memory, const PartialLayout& layout,
                              int first_column, int depth, float* partial) {
  constexpr int kAcross = kWidth / kSquare;
  const int rows = kTileVoxels / layout.copies;
  for (int item = thread_index() / kWarp; item < depth / kSquare * kAcross * layout.copies;
       item += kLayerWarps) {
    const int copy = item % layout.copies;
    const int index = item / layout.copies;
    const Square square{index / kAcross * kSquare, index % kAcross * kSquare, copy * rows, rows};
    add_outer(memory, square,
              partial + (copy * layout.columns + first_column + square.column) * kWidth + square.channel);
  }
}

template <class Tail, class T, int kWidth>
AG_DEVICE void finish_tile(const LayerJob<Tail>& job, Tile tile, const TileMemory<T, kWidth>& memory) {
  for_each_run<kWidth>(tile, job.pitch, [&](int row, int channel, int64_t index, auto count) {
    constexpr int kCount = decltype(count)::value;
    Floats<kCount> sums = load_floats<kCount>(&memory.result[row][channel]);
    if (job.bias) add_scaled(sums, 1.0F, load_floats<kCount>(job.bias + blockIdx.y * kWidth + channel));
    finish_run(job.tail, index, sums);
  });
}

template <class Tail, class T, int kWidth>
AG_DEVICE void run_tile(const LayerJob<Tail>& job, const Grid& grid, Tile tile, TileMemory<T, kWidth>& memory,
                        float* partial) {
  constexpr bool kBackward = std::is_same_v<Tail, BackwardTail>;
  find_taps(job.stencil, grid, tile, memory.taps);
  if constexpr (kBackward) {
    stage_other(job.other, tile, memory);
    if (job.summed && blockIdx.y == 0) {
      float* sums = partial + job.partial.weight_floats();
      job.summed.pitch < 4 ? add_to_bias<1>(job.summed, tile, job.partial.bias_rows, sums)
                           : add_to_bias<4>(job.summed, tile, job.partial.bias_rows, sums);
    }
  }
  __syncthreads();  // the taps are ready, and the last tile's result, which shares the panel's place, is out

  Product<T, kWidth> product;
  const int columns = job.map.columns();
  for (int first = 0; first < columns; first += kSlab) {
    const int depth = columns - first < kSlab ? columns - first : kSlab;
    if (job.weights) {
      stage_weights(static_cast<const T*>(job.weights) + (int64_t{blockIdx.y} * columns + first) * kWidth,
                    depth, memory);
    }
    if (std::is_same_v<T, float> || job.source.element == Element::fp32) {
      gather_slab(job.stencil, job.source.floats(), job.source.pitch, memory.taps, first, depth,
                  memory.panel);
    } else {
      gather_slab(job.stencil, static_cast<const T*>(job.source.data), job.source.pitch, memory.taps, first,
                  depth, memory.panel);
    }
    __syncthreads();  // the slab is ready
    if (job.weights) product.add(memory, depth);
    if constexpr (kBackward) add_to_weights(memory, job.partial, first, depth, partial);
    __syncthreads();  // the slab is used up
  }
  if (!job.weights) return;
  product.store(memory);
  __syncthreads();  // the result is ready
  finish_tile(job, tile, memory);
}

// The bias's rows are added up here, by all blocks at once, since collect_kernel has few threads for them.
AG_DEVICE void leave_partial(const PartialLayout& layout, const float* partial, float* home) {
  const int bias = layout.weight_floats();
  for (int i = 4 * thread_index(); partial != home && i < bias; i += 4 * kLayerThreads) {
    store_floats(home + i, load_floats<4>(partial + i));
  }
  for (int channel = thread_index(); channel < layout.bias_pitch; channel += kLayerThreads) {
    float sum = 0;
    for (int row = 0; row < layout.bias_rows; ++row) sum += partial[bias + row * layout.bias_pitch + channel];
    home[bias + channel] = sum;
  }
}

template <class Tail, class T, int kWidth>
__global__ void __launch_bounds__(kLayerThreads, kWidth == 64 ? 2 : 3)
    layer_kernel(const __grid_constant__ LayerJob<Tail> job) {
  if constexpr (std::is_same_v<T, float> || kHasBf16) {
    constexpr bool kBackward = std::is_same_v<Tail, BackwardTail>;
    const Grid grid = *job.stencil.grid;
    const March march(grid, job.stencil.dilation);
    const int block = static_cast<int>(blockIdx.x);
    const int busy = march.busy_blocks(static_cast<int>(gridDim.x));
    if (block >= busy) return;

    auto* memory = shared_memory<TileMemory<T, kWidth>>();
    float* home = nullptr;
    float* partial = nullptr;
    if constexpr (kBackward) {
      home = job.partials + (int64_t{blockIdx.y} * gridDim.x + block) * job.partial.floats();
      partial = job.partial_is_shared ? reinterpret_cast<float*>(memory + 1) : home;
      for (int i = 4 * thread_index(); i < job.partial.floats(); i += 4 * kLayerThreads) {
        store_floats<4>(partial + i, {});
      }
      for (int c = 0; c < kWidth; c += 4) store_floats<4>(&memory->other[thread_index()][c], {});
      __syncthreads();  // the zeros are in place
    }
    for (int index = march.first_tile(block, busy), end = march.first_tile(block + 1, busy); index < end;
         ++index) {
      const Tile tile = march.tile(index);
      if (tile.voxels > 0 && (kBackward || math::Needed(grid, job.margin).meets(tile.first, tile.voxels))) {
        run_tile(job, grid, tile, *memory, partial);
      }
    }
    if constexpr (kBackward) leave_partial(job.partial, partial, home);
  }
}

}  // namespace ag::cuda
