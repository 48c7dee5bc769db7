// Adds the bias to a tile's result and runs the epilogue on it. The result is read from shared memory, so
// that the warp reads and writes whole rows.
#pragma once

#include "kernels/cuda/layer_job.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/math/plain_epilogue.h"

namespace ag::cuda {

// The loads of kAtOnce rows are issued before any is used, so that their waits overlap.
template <class Stored, int kAtOnce, class Epilogue, class T, int kWidth>
AG_DEVICE void finish_quads(const Epilogue& epilogue, const float* biases, int pitch, int first_channel,
                            Tile tile, const TileMemory<T, kWidth>& memory) {
  using Own = Quads<kWidth>;
  const int channel = first_channel + Own::channel();
  if (channel >= pitch) return;
  const Floats<4> bias = biases ? load_floats<4>(biases + channel) : Floats<4>{};
  const int64_t corner = int64_t{tile.first + Own::row(0)} * pitch + channel;
  const auto index = [&](int row) { return corner + static_cast<unsigned>(row * Own::kStep * pitch); };
#pragma unroll 1
  for (int first = 0; first < Own::kRows && Own::has_row(tile, first); first += kAtOnce) {
    // Only a batch that covers the whole tile can have rows that are not there.
    const auto exists = [&](int k) { return kAtOnce < Own::kRows || Own::has_row(tile, k); };
    quad::HeldIo<Stored, Epilogue> held[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) held[k].read(epilogue, index(exists(k) ? first + k : first));
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      if (!exists(k)) break;
      Floats<4> sums = load_floats<4>(&memory.result[Own::row(first + k)][Own::channel()]);
      if constexpr (std::is_same_v<Epilogue, ForwardEpilogue>) add_scaled(sums, 1.0F, bias);
      quad::finish(epilogue, index(first + k), quad::as_lanes(sums), held[k]);
    }
  }
}

template <class Epilogue, class T, int kWidth>
AG_DEVICE void finish_tile(const LayerJob<Epilogue>& job, int first_channel, Tile tile,
                           const TileMemory<T, kWidth>& memory) {
  const int pitch = job.pitch;
  if (pitch < 4) {
    for (int c = 0; lane_index() < tile.voxels && c < pitch; ++c) {
      scalar::finish(job.epilogue, int64_t{tile.first + lane_index()} * pitch + c,
                     memory.result[lane_index()][c] + (job.bias ? job.bias[c] : 0), ScalarIo());
    }
    return;
  }
  with_element(result_of(job.epilogue).element, [&]<class Stored>(Stored /*element*/) {
    if (math::is_plain(job.epilogue)) {
      finish_quads<Stored, 4>(math::as_plain(job.epilogue), job.bias, pitch, first_channel, tile, memory);
    } else {
      finish_quads<Stored, 2>(job.epilogue, job.bias, pitch, first_channel, tile, memory);
    }
  });
}

}  // namespace ag::cuda
