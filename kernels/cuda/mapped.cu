// The one loop behind every operation that treats voxels or parameters one by one: see kernels/math/lanes.h.
// A thread takes one position at a time. Sums are reduced over teams of 16 threads as they are made, then
// over a block's teams, and then over blocks by a second kernel: always in the same order, with no atomics.
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bind.cuh"
#include "kernels/math/scalar.h"

namespace ag::cuda {
namespace {

// Positions come in multiples of kChunk, so the threads of a team always run together.
constexpr int kTeam = 16;
static_assert(kChunk % kTeam == 0);

constexpr int kMappedThreads = 256;
constexpr int kMostTeamSums = 4096;
constexpr int kWidestStagedRow = 8;

using TeamReduce = cub::WarpReduce<float, kTeam>;
using BlockReduce = cub::BlockReduce<double, kMappedThreads>;

// One voxel's channels. A narrow row is staged in shared memory, so that it crosses the bus once each way.
// A wide one is worked on where it is.
class Row {
 public:
  AG_DEVICE Row(const Tensor& tensor, int64_t voxel, float* stage)
      : home_(tensor.floats() + voxel * tensor.pitch), values_(home_), pitch_(tensor.pitch) {
    if (pitch_ < 4 || pitch_ > kWidestStagedRow) return;
    values_ = stage;
    stride_ = static_cast<int>(blockDim.x);
    for (int c = 0; c < pitch_; c += 4) {
      const Floats<4> four = load_floats<4>(home_ + c);
#pragma unroll
      for (int i = 0; i < 4; ++i) set(c + i, four.at[i]);
    }
  }

  AG_DEVICE float get(int channel) const { return values_[channel * stride_]; }
  AG_DEVICE void set(int channel, float value) { values_[channel * stride_] = value; }

  AG_DEVICE void commit() {
    for (int c = 0; values_ != home_ && c < pitch_; c += 4) {
      store_floats<4>(home_ + c, {{get(c), get(c + 1), get(c + 2), get(c + 3)}});
    }
  }

 private:
  float* home_;
  float* values_;
  int pitch_;
  int stride_ = 1;
};

struct MappedShared {
  TeamReduce::TempStorage reduce[kMappedThreads / kTeam];
  float rows[math::kRowSlots][kWidestStagedRow * kMappedThreads];
  float sums[1];  // (team, sum), as many as the launch has room for
};

struct MappedIo : ScalarIo {
  MappedShared* shared;
  float* team_sums;

  AG_DEVICE Row row(const Tensor& tensor, int64_t voxel, int slot) const {
    return {tensor, voxel, shared->rows[slot] + thread_index()};
  }

  AG_DEVICE void add(int sum, float value) const {
    const float total = TeamReduce(shared->reduce[thread_index() / kTeam]).Sum(value);
    if (thread_index() % kTeam == 0) team_sums[sum] += total;
  }
};

template <class Op>
__global__ void __launch_bounds__(kMappedThreads, 4)
    map_kernel(const __grid_constant__ Op op, double* block_sums) {
  const int sums = math::sum_count(op);
  auto* shared = shared_memory<MappedShared>();
  float* all_sums = shared->sums;
  MappedIo io{{}, shared, all_sums + thread_index() / kTeam * sums};
  for (int k = 0; thread_index() % kTeam == 0 && k < sums; ++k) io.team_sums[k] = 0;
  const int64_t positions = math::positions(op);
  for (int64_t i = first_item(); i < positions; i += item_stride()) scalar::apply(op, i, io);
  __syncthreads();
  const int threads = static_cast<int>(blockDim.x);
  for (int k = thread_index(); k < sums; k += threads) {
    double total = 0;
    for (int team = 0; team < threads / kTeam; ++team) total += all_sums[team * sums + k];
    block_sums[int64_t{k} * gridDim.x + blockIdx.x] = total;
  }
}

// One block for each sum.
__global__ void __launch_bounds__(kMappedThreads)
    total_kernel(const double* block_sums, int blocks, double* sums) {
  double part = 0;
  for (int i = thread_index(); i < blocks; i += kMappedThreads) {
    part += block_sums[int64_t{blockIdx.x} * blocks + i];
  }
  const double total = BlockReduce(*shared_memory<BlockReduce::TempStorage>()).Sum(part);
  if (thread_index() == 0) sums[blockIdx.x] = total;
}

template <class Op>
Bound bind_mapped(const Op& op, const Gpu& gpu) {
  const int sums = math::sum_count(op);
  const int teams = std::clamp(kMostTeamSums / std::max(sums, 1), 1, kMappedThreads / kTeam);
  int blocks = 8 * gpu.multiprocessors;
  if constexpr (requires { op.parameters; })
    blocks = static_cast<int>(std::min<int64_t>(blocks, ceil_div<int64_t>(op.parameters, teams * kTeam)));
  const Launch shape{dim3(blocks), teams * kTeam, sizeof(MappedShared) + sizeof(float) * teams * sums};
  allow_shared_memory(map_kernel<Op>, gpu);
  double* totals = nullptr;
  if constexpr (requires { op.sums; }) totals = op.sums;
  return {sizeof(double) * sums * blocks, [=](cudaStream_t stream, void* scratch) {
            auto* block_sums = static_cast<double*>(scratch);
            launch(map_kernel<Op>, shape, stream, op, block_sums);
            if (sums == 0) return;
            launch(total_kernel, {dim3(sums), kMappedThreads, sizeof(BlockReduce::TempStorage)}, stream,
                   block_sums, blocks, totals);
          }};
}

}  // namespace

Bound bind(const MappedOperation& operation, const Gpu& gpu) {
  return std::visit([&](const auto& op) { return bind_mapped(op, gpu); }, operation);
}

}  // namespace ag::cuda
