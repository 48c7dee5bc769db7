// A warp's sums for the gradients of the weights and the bias, which stay in its registers from tile to tile.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/layer_job.cuh"
#include "kernels/cuda/products.cuh"

namespace ag::cuda {

// Sums panel^T @ other, for kHeldColumns columns of the panel and kWidth channels of `other`.
template <class T, int kWidth, int kHeldColumns>
class WeightGradient {
 public:
  using Memory = TileMemory<T, kWidth>;
  static constexpr int kSlabs = kHeldColumns / kSlabColumns<T>;

  // Starts to copy the tile's rows of `other` into shared memory. Channels past its pitch are left as they
  // are, since their sums are never collected.
  AG_DEVICE static void stage(const Tensor& other, int first_channel, Tile tile, Memory& memory) {
    using Own = Quads<kWidth>;
    if (first_channel + Own::channel() >= other.pitch) return;
    const auto place = [&](int row) { return &memory.other[Own::row(row)][Own::channel()]; };
    with_element(other.element, [&]<class Stored>(Stored /*element*/) {
      const Stored* first = static_cast<const Stored*>(other.data) +
                            int64_t{tile.first + Own::row(0)} * other.pitch + first_channel + Own::channel();
      // A row that is not there repeats the first.
      const auto from = [&](int row) {
        return first + (Own::has_row(tile, row) ? row * Own::kStep * other.pitch : 0);
      };
      if (std::is_same_v<Stored, T> && other.pitch >= 4) {
#pragma unroll
        for (int row = 0; row < Own::kRows; ++row)
          __pipeline_memcpy_async(place(row), from(row), 4 * sizeof(T));
        __pipeline_commit();
        return;
      }
      Loaded<Stored, 4> values[Own::kRows];
      with_count<4>(other.pitch, [&](auto count) {
#pragma unroll
        for (int row = 0; row < Own::kRows; ++row) values[row] = {from(row), count};
      });
#pragma unroll
      for (int row = 0; row < Own::kRows; ++row) store_floats(place(row), values[row].floats());
    });
  }

  // The slab goes through shared memory, since here it is needed transposed.
  AG_DEVICE static void stage(const Piece (&rows)[kThreadRows], Memory& memory) {
    auto& panel = memory.gathering.slab;
#pragma unroll
    for (int r = 0; r < kThreadRows; ++r) {
      T* piece =
          &panel[lane_index() / kSlabPieces + r * kRowStep][lane_index() % kSlabPieces * kPieceColumns<T>];
      *reinterpret_cast<Piece*>(piece) = rows[r];
    }
  }

  // Adds the product of what has been staged. `slab` counts from the first that is held.
  AG_DEVICE void add(int slab, const Memory& memory) {
    const auto& panel = memory.gathering.slab;
    __pipeline_wait_prior(0);
    __syncwarp();  // the slab and `other` are in place
    SlabSums sums;
#pragma unroll
    for (int row = 0; row < kTileVoxels; row += kMmaDepth<T>) {
      Words<4> left[1][kDown];
      Words<2> right[1][kAcross];
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        left[0][i] = load_transposed<false>(&panel[row][i * kMmaRows], kSlabColumns<T> + Memory::kPad);
      }
#pragma unroll
      for (int i = 0; i < kAcross; i += 2) {
        const Words<4> two =
            load_transposed<true>(&memory.other[row][i * kMmaColumns], kWidth + Memory::kPad);
        right[0][i] = {{two.at[0], two.at[1]}};
        right[0][i + 1] = {{two.at[2], two.at[3]}};
      }
      multiply_add<T>(sums, left, right);
    }
    finish_reading();
    // Registers cannot be indexed at run time.
#pragma unroll
    for (int held = 0; held < kSlabs; ++held) {
      if (held == slab) totals_[held] += sums;
    }
  }

  // Adds the tile's rows of `gradient`, in kBiasChannels channels from `first_channel` on.
  AG_DEVICE void add_to_bias(const Tensor& gradient, int first_channel, Tile tile) {
    const int shift = bias_shift(gradient.pitch);
    const int channel = first_channel + 4 * (lane_index() & ((1 << shift) - 1));
    const int row = lane_index() >> shift;
    if (channel >= gradient.pitch || row >= tile.voxels) return;
    const int rows = std::max(1, (tile.voxels << shift) / kWarp);
    const int step = (kWarp >> shift) * gradient.pitch;
    with_element(gradient.element, [&]<class Stored>(Stored /*element*/) {
      const Stored* first =
          static_cast<const Stored*>(gradient.data) + int64_t{tile.first + row} * gradient.pitch + channel;
      if (gradient.pitch < 4) {
        with_count<2>(gradient.pitch,
                      [&](auto count) { add_scaled(bias_, 1.0F, Loaded<Stored, 4>(first, count).floats()); });
        return;
      }
#pragma unroll 4
      for (int k = 0; k < rows; ++k) add_scaled(bias_, 1.0F, load_floats<4>(first + k * step));
    });
  }

  // Adds up the block's warps in order, and writes (kHeldColumns, kWidth) and then kBiasChannels floats. Each
  // warp's memory is `stride` bytes after the last one's.
  AG_DEVICE void leave(int slabs, int bias_pitch, int busy_warps, Memory& memory, int stride,
                       float* partial) {
    constexpr int kSlabFloats = kSlabColumns<T> * kWidth;
    float* own = memory.result[0];
    const auto add_up_warps = [&](int floats, float* to) {
      __syncthreads();  // every warp's sums are in place
      for (int i = 4 * thread_index(); i < floats; i += 4 * static_cast<int>(blockDim.x)) {
        Floats<4> sum = {};
#pragma unroll 4
        for (int warp = 0; warp < busy_warps; ++warp) {
          add_scaled(sum, 1.0F, load_floats<4>(own + (warp - warp_index()) * (stride / 4) + i));
        }
        store_floats(to + i, sum);
      }
    };
#pragma unroll
    for (int held = 0; held < kSlabs; ++held) {
      if (held >= slabs) break;
      totals_[held].store(own, kWidth);
      add_up_warps(kSlabFloats, partial + held * kSlabFloats);
      __syncthreads();  // they have been read
    }
    for (int lanes = 1 << bias_shift(bias_pitch); lanes < kWarp; lanes *= 2) {
#pragma unroll
      for (float& sum : bias_.at) sum += __shfl_xor_sync(kWholeWarp, sum, lanes);
    }
    store_floats(own + 4 * lane_index(), bias_);
    add_up_warps(kBiasChannels, partial + kHeldColumns * kWidth);
  }

 private:
  static constexpr int kDown = kSlabColumns<T> / kMmaRows;
  static constexpr int kAcross = kWidth / kMmaColumns;
  using SlabSums = Sums<kDown, kAcross>;

  // For the bias, 2^shift threads share a row, with a quad each.
  AG_DEVICE static int bias_shift(int pitch) {
    return 32 - __clz((std::clamp(pitch, 1, int{kBiasChannels}) - 1) / 4);
  }

  SlabSums totals_[kSlabs];
  Floats<4> bias_ = {};
};

}  // namespace ag::cuda
