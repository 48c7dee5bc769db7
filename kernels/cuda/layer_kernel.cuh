// The fused layer kernel. A block takes a run of tiles and kWidth channels of the other side (blockIdx.y).
//
//   forward    result = gathered(input) @ W + bias
//   backward   result = gathered(gradient) @ W^T,  dW^T += gathered(gradient)^T @ input,  by adjoint taps
//
// For each slab of the panel, the block gathers it and stages its weights in shared memory, and the warps
// multiply. The result stays in registers until the last slab, then passes through shared memory so that the
// epilogue reads and writes whole rows. A block sums its own weight gradient, tile after tile; collect_kernel
// adds the blocks in order.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/layer_job.cuh"
#include "kernels/cuda/products.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/plain_epilogue.h"

namespace ag::cuda {

// A thread's part of a tile's rows, where a voxel has four elements or more: four of them in every `step`th
// row.
template <int kWidth>
struct Quads {
  AG_DEVICE explicit Quads(int pitch) {
    const int shift = lowest_bit(pitch <= kWidth / 2 ? pitch : kWidth) - 2;
    channel = 4 * (thread_index() & ((1 << shift) - 1));
    step = kLayerThreads >> shift;
    first_row = first_channel() + channel < pitch ? thread_index() >> shift : kTileVoxels;
  }

  AG_DEVICE static int first_channel() { return static_cast<int>(blockIdx.y) * kWidth; }

  int channel;  // within the block
  int first_row;
  int step;
};

template <class T, int kWidth>
AG_DEVICE void stage_weights(const T* packed, int depth, TileMemory<T, kWidth>& memory) {
  constexpr int kCount = 16 / sizeof(T);
#pragma unroll 1
  for (int i = thread_index() * kCount; i < depth * kWidth; i += kLayerThreads * kCount) {
    __pipeline_memcpy_async(&memory.weights[i / kWidth][i % kWidth], packed + i, 16);
  }
}

// Rows and channels that it does not write keep what they had: zeros, or an earlier tile's finite values.
// Such rows meet the panel's zeros, and such channels are never collected.
template <class T, int kWidth>
AG_DEVICE void stage_other(const Tensor& other, Tile tile, TileMemory<T, kWidth>& memory) {
  if (other.pitch < 4) {
    for (int c = 0; thread_index() < tile.voxels && c < other.pitch; ++c) {
      store_floats(&memory.other[thread_index()][c],
                   load_floats<1>(other, int64_t{tile.first + thread_index()} * other.pitch + c));
    }
    return;
  }
  const Quads<kWidth> quads(other.pitch);
  with_element<T>(other.element, [&]<class Stored>(Stored /*element*/) {
    const Stored* first = static_cast<const Stored*>(other.data) + int64_t{tile.first} * other.pitch +
                          quads.first_channel() + quads.channel;
    for (int row = quads.first_row; row < tile.voxels; row += quads.step) {
      if constexpr (std::is_same_v<Stored, T>) {
        __pipeline_memcpy_async(&memory.other[row][quads.channel], first + row * other.pitch, 4 * sizeof(T));
      } else {
        store_floats(&memory.other[row][quads.channel], load_floats<4>(first + row * other.pitch));
      }
    }
  });
}

template <int kCount, class Stored>
AG_DEVICE void add_to_bias(const Stored* gradient, int pitch, Tile tile, int rows, float* sums) {
  gradient += int64_t{tile.first} * pitch;
  for (int i = thread_index() * kCount; i < rows * pitch; i += kLayerThreads * kCount) {
    Floats<kCount> sum = load_floats<kCount>(sums + i);
    for (int first = i; first < tile.voxels * pitch; first += kRowsAtOnce * rows * pitch) {
      Loaded<Stored, kCount> values[kRowsAtOnce];
#pragma unroll
      for (int k = 0; k < kRowsAtOnce; ++k) {
        const int at = first + k * rows * pitch;
        if (at < tile.voxels * pitch) values[k] = Loaded<Stored, kCount>(gradient + at);
      }
#pragma unroll
      for (const auto& value : values) add_scaled(sum, 1.0F, value.floats());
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

template <class Stored, class Epilogue, class T, int kWidth>
AG_DEVICE void finish_quads(const Epilogue& epilogue, const float* biases, int pitch, Tile tile,
                            const TileMemory<T, kWidth>& memory) {
  const Quads<kWidth> quads(pitch);
  const int channel = quads.first_channel() + quads.channel;
  const Floats<4> bias = biases ? load_floats<4>(biases + channel) : Floats<4>{};
  const int64_t corner = int64_t{tile.first} * pitch + channel;
#pragma unroll 1
  for (int first = quads.first_row; first < tile.voxels; first += kRowsAtOnce * quads.step) {
    quad::HeldIo<Stored, Epilogue> held[kRowsAtOnce];
#pragma unroll
    for (int k = 0; k < kRowsAtOnce; ++k) {
      const int row = first + k * quads.step;
      held[k].read(epilogue, corner + (row < tile.voxels ? row : first) * pitch);
    }
#pragma unroll
    for (int k = 0; k < kRowsAtOnce; ++k) {
      const int row = first + k * quads.step;
      if (row >= tile.voxels) break;
      Floats<4> sums = load_floats<4>(&memory.result[row][quads.channel]);
      add_scaled(sums, 1.0F, bias);
      quad::finish(epilogue, corner + row * pitch, quad::as_lanes(sums), held[k]);
    }
  }
}

template <class Epilogue, class T, int kWidth>
AG_DEVICE void finish_tile(const LayerJob<Epilogue>& job, Tile tile, const TileMemory<T, kWidth>& memory) {
  const int pitch = job.pitch;
  const Element element = result_of(job.epilogue).element;
  if (pitch < 4) {
    for (int c = 0; thread_index() < tile.voxels && c < pitch; ++c) {
      scalar::finish(job.epilogue, int64_t{tile.first + thread_index()} * pitch + c,
                     memory.result[thread_index()][c] + (job.bias ? job.bias[c] : 0), ScalarIo());
    }
  } else if (math::is_plain(job.epilogue) && std::is_same_v<T, float> == (element == Element::fp32)) {
    finish_quads<T>(math::as_plain(job.epilogue), job.bias, pitch, tile, memory);
  } else {
    with_element<T>(element, [&]<class Stored>(Stored /*element*/) {
      finish_quads<Stored>(job.epilogue, job.bias, pitch, tile, memory);
    });
  }
}

template <class Epilogue, class T, int kWidth>
AG_DEVICE void run_tile(const LayerJob<Epilogue>& job, Tile tile, TileMemory<T, kWidth>& memory,
                        float* partial) {
  constexpr bool kBackward = std::is_same_v<Epilogue, BackwardEpilogue>;
  if constexpr (kBackward) stage_other(job.other, tile, memory);
  find_taps(job.stencil, memory.course, tile, memory.taps);
  __syncthreads();  // the taps are ready, and the last tile's result, which shares the panel's place, is out

  Product<T, kWidth> product;
  const int columns = job.map.columns();
  for (int first = 0; first < columns; first += kSlab) {
    const int depth = columns - first < kSlab ? columns - first : kSlab;
    if (job.weights) {
      stage_weights(static_cast<const T*>(job.weights) + (int64_t{blockIdx.y} * columns + first) * kWidth,
                    depth, memory);
    }
    const auto gather = [&]<class Source>(Source /*element*/) {
      gather_slab(job.stencil, static_cast<const Source*>(job.source.data), job.source.pitch, memory.taps,
                  first, depth, memory.panel);
    };
    // The output's gradient is in fp32.
    kBackward ? with_element<T>(job.source.element, gather) : gather(T());
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();  // the slab is ready
    if (job.weights) product.add(memory, depth);
    if constexpr (kBackward) add_to_weights(memory, job.partial, first, depth, partial);
    __syncthreads();  // the slab is used up
  }
  if (job.weights) product.store(memory);
  // Late, since the gather has mostly brought these rows into L1 by now.
  if (kBackward && job.summed && blockIdx.y == 0) {
    with_element<T>(job.summed.element, [&]<class Stored>(Stored /*element*/) {
      const auto* gradient = static_cast<const Stored*>(job.summed.data);
      float* sums = partial + job.partial.weight_floats();
      job.summed.pitch < 4 ? add_to_bias<1>(gradient, job.summed.pitch, tile, job.partial.bias_rows, sums)
                           : add_to_bias<4>(gradient, job.summed.pitch, tile, job.partial.bias_rows, sums);
    });
  }
  if (!job.weights) return;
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

template <class Epilogue, class T, int kWidth>
__global__ void __launch_bounds__(kLayerThreads, kWidth == 64 ? 3 : 4)
    layer_kernel(const __grid_constant__ LayerJob<Epilogue> job) {
  if constexpr (std::is_same_v<T, float> || kHasBf16) {
    constexpr bool kBackward = std::is_same_v<Epilogue, BackwardEpilogue>;
    const Grid& grid = *job.stencil.grid;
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
    }
    if (thread_index() == 0) {
      memory->course = {march,
                        {grid, job.margin},
                        math::tap_offsets(grid, job.stencil.dilation),
                        static_cast<unsigned>(grid.voxels())};
    }
    __syncthreads();  // the course and the zeros are in place
    for (int index = march.first_tile(block, busy), end = march.first_tile(block + 1, busy); index < end;
         ++index) {
      const Tile tile = memory->course.march.tile(index);
      if (tile.voxels > 0 && (kBackward || memory->course.needed.meets(tile.first, tile.voxels))) {
        run_tile(job, tile, *memory, partial);
      }
    }
    if constexpr (kBackward) {
      if (!job.weights) __syncthreads();  // the last tile's bias sums are in place
      leave_partial(job.partial, partial, home);
    }
  }
}

}  // namespace ag::cuda
