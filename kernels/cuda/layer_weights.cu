#include "kernels/cuda/layer_weights.cuh"
#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/tile_order.cuh"

namespace ag::cuda {
namespace {

constexpr int kWeightThreads = 256;
constexpr int kCollectingWarps = kWeightThreads / kWarp;

// As many as fit in a kernel's arguments. blockIdx.y is the layer.
template <class Job>
using Layers = std::array<Job, 40>;

AG_INLINE int slab_columns(const Packing& job) {
  return job.element == Element::fp32 ? kSlabColumns<float> : kSlabColumns<__nv_bfloat16>;
}
AG_INLINE int threads_for(const Packing& job) { return job.channels * job.slabs * slab_columns(job); }

__global__ void __launch_bounds__(kWeightThreads) pack_kernel(const __grid_constant__ Layers<Packing> jobs) {
  await_previous_kernel();
  const Packing& job = jobs[blockIdx.y];
  const int columns = slab_columns(job);
  if (const auto i = static_cast<int>(first_item()); i < threads_for(job)) {
    const int slab = i / columns / job.width;  // counted through all blocks of channels
    const int index = job.map.index(slab % job.slabs * columns + i % columns,
                                    slab / job.slabs * job.width + i / columns % job.width);
    ScalarIo().store({.data = job.packed, .element = job.element}, i, index < 0 ? 0.0F : job.weight[index]);
    if (job.bias && i < job.channels) job.packed_bias[i] = i < job.map.outputs ? job.bias[i] : 0.0F;
  }
}

AG_INLINE int partial_floats(const Collection& job) { return job.held_columns * job.width + kBiasChannels; }
AG_INLINE int64_t threads_for(const Collection& job) {
  return int64_t{job.tasks} * partial_floats(job) / 4 * kCollectingWarps;
}

// Where a float of a task's partial sums belongs; null for padding.
AG_DEVICE float* destination(const Collection& job, int task, int index) {
  if (const int of_bias = index - job.held_columns * job.width; of_bias >= 0) {
    const int channel = task * kBiasChannels + of_bias;
    return job.bias_gradient && channel < job.map.outputs ? job.bias_gradient + channel : nullptr;
  }
  const int weight = job.map.index(task / job.widths * job.held_columns + index / job.width,
                                   task % job.widths * job.width + index % job.width);
  return weight < 0 ? nullptr : job.weight_gradient + weight;
}

// A block takes 128 floats of a task. Its warps share the partial sums out, and then it adds up what
// they found.
__global__ void __launch_bounds__(kWeightThreads)
    collect_kernel(const __grid_constant__ Layers<Collection> jobs) {
  constexpr int kAtOnce = 4 * kWarp;
  await_previous_kernel();
  const Collection& job = jobs[blockIdx.y];
  const int floats = partial_floats(job);
  const int task = static_cast<int>(blockIdx.x) / (floats / kAtOnce);
  const int first = static_cast<int>(blockIdx.x) % (floats / kAtOnce) * kAtOnce;
  if (task >= job.tasks) return;
  const float* partials = job.partials + int64_t{task} * job.blocks * floats + first + 4 * lane_index();
  const int busy = Shares(*job.grid, job.blocks, job.warps).busy_blocks;
  Floats<4> sums = {};
#pragma unroll 6
  for (int block = warp_index(); block < busy; block += kCollectingWarps) {
    add_scaled(sums, 1.0F, load_floats<4>(partials + int64_t{block} * floats));
  }
  auto* found = shared_memory<float>();
  store_floats(found + 4 * thread_index(), sums);
  __syncthreads();
  if (thread_index() >= kAtOnce) return;
  float sum = 0;
  for (int warp = 0; warp < kCollectingWarps; ++warp) sum += found[warp * kAtOnce + thread_index()];
  if (float* place = destination(job, task, first + thread_index())) *place = sum;
}

template <class Job>
void enqueue_layers(void (*kernel)(Layers<Job>), std::span<const Job> jobs, size_t shared_bytes,
                    cudaStream_t stream) {
  while (!jobs.empty()) {
    Layers<Job> layers{};
    const size_t count = std::min(jobs.size(), layers.size());
    int64_t threads = 0;
    for (size_t i = 0; i < count; ++i) threads = std::max<int64_t>(threads, threads_for(layers[i] = jobs[i]));
    const dim3 blocks(ceil_div(threads, int64_t{kWeightThreads}), count);
    launch_early(kernel, {blocks, kWeightThreads, shared_bytes}, stream, layers);
    jobs = jobs.subspan(count);
  }
}

}  // namespace

void enqueue(std::span<const Packing> layers, cudaStream_t stream) {
  enqueue_layers(pack_kernel, layers, 0, stream);
}

void enqueue(std::span<const Collection> layers, cudaStream_t stream) {
  enqueue_layers(collect_kernel, layers, sizeof(Floats<4>) * kWeightThreads, stream);
}

}  // namespace ag::cuda
