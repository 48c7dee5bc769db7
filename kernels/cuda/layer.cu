// Sizes and launches the layer kernel, with the small kernels that pack its weights and collect its
// gradients.
#include "kernels/cuda/bind.cuh"
#include "kernels/cuda/layer_kernel.cuh"

namespace ag::cuda {
namespace {

constexpr int kHelperThreads = 256;
constexpr int kCollectSlices = kHelperThreads / kWarp;
constexpr size_t kMostSharedPartialBytes = size_t{32} << 10U;
constexpr size_t kMostPartialBytes = size_t{192} << 20U;

// Pads and, for the backward pass, transposes the weights. The bias is padded too.
template <class T>
__global__ void __launch_bounds__(kHelperThreads)
    pack_kernel(const WeightMap map, const float* weight, const float* bias, int width, int block_columns,
                T* packed, float* packed_bias) {
  const int columns = map.columns();
  for (auto i = static_cast<int>(first_item()); i < block_columns * columns * width;
       i += static_cast<int>(item_stride())) {
    const int index = map.index(i / width % columns, i / width / columns * width + i % width);
    packed[i] = static_cast<T>(index < 0 ? 0.0F : weight[index]);
    if (bias && i < block_columns * width) packed_bias[i] = i < map.outputs ? bias[i] : 0.0F;
  }
}

struct Collect {
  const Grid* grid;
  int dilation;
  int blocks;
  WeightMap map;
  PartialLayout layout;
  const float* partials;
  int weight_items;  // (block column, panel column, width); the bias's channels follow
  int items;
  float* weight_gradient;
  float* bias_gradient;
};

// A lane for each gradient. The warps share the blocks' partial sums out, and the first adds up what they
// found.
__global__ void __launch_bounds__(kHelperThreads) collect_kernel(const __grid_constant__ Collect job) {
  const PartialLayout& layout = job.layout;
  const int busy = March(*job.grid, job.dilation).busy_blocks(job.blocks);
  const int item = static_cast<int>(blockIdx.x) * kWarp + thread_index() % kWarp;
  const int per_copy = layout.columns * layout.width;
  const bool is_bias = item >= job.weight_items;
  const int block_column = is_bias ? 0 : item / per_copy;
  const int within = is_bias ? layout.weight_floats() + item - job.weight_items : item % per_copy;
  const int copies = is_bias ? 1 : layout.copies;
  const float* first = job.partials + int64_t{block_column} * job.blocks * layout.floats() + within;

  float sum = 0;
  const int terms = item < job.items ? busy * copies : 0;
#pragma unroll 8
  for (int term = thread_index() / kWarp; term < terms; term += kCollectSlices) {
    sum += first[int64_t{term / copies} * layout.floats() + term % copies * per_copy];
  }
  auto* slices = shared_memory<float>();
  slices[thread_index()] = sum;
  __syncthreads();
  if (thread_index() >= kWarp || item >= job.items) return;
  for (int slice = 1; slice < kCollectSlices; ++slice) sum += slices[slice * kWarp + thread_index()];
  if (is_bias) {
    job.bias_gradient[item - job.weight_items] = sum;
  } else if (const int index =
                 job.map.index(within / layout.width, block_column * layout.width + within % layout.width);
             index >= 0) {
    job.weight_gradient[index] = sum;
  }
}

// The launches for one job. Scratch memory holds the packed bias, the packed weights and the partial sums.
template <class Epilogue, class T, int kWidth>
class LayerLaunch {
 public:
  LayerLaunch(const LayerJob<Epilogue>& job, const Gpu& gpu)
      : job_(job), block_columns_(ceil_div(job.pitch, kWidth)) {
    size_t shared_bytes = sizeof(Memory) - sizeof(Memory::other);
    if (job.other) {
      job_.partial = partial_layout();
      job_.partial_is_shared = partial_bytes() <= kMostSharedPartialBytes &&
                               sizeof(Memory) + partial_bytes() <= gpu.most_shared_bytes;
      shared_bytes = sizeof(Memory) + (job_.partial_is_shared ? partial_bytes() : 0);
    }
    // As many blocks as run at once: each takes an equal run of tiles, so there is no second wave.
    allow_shared_memory(kKernel, gpu);
    int resident = 0;
    AG_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kKernel, kLayerThreads, shared_bytes));
    size_t blocks = resident * gpu.multiprocessors;
    if (job.other) blocks = std::min(blocks, kMostPartialBytes / partial_bytes());
    blocks_ = std::max(1, static_cast<int>(blocks) / block_columns_);
    shape_ = {dim3(blocks_, block_columns_), kLayerThreads, shared_bytes};
  }

  size_t scratch_bytes() const {
    return partials_offset() + (job_.other ? partial_bytes() * blocks_ * block_columns_ : 0);
  }

  // Without `weight` there is no product.
  void enqueue(const float* weight, const float* bias, cudaStream_t stream, std::byte* scratch) const {
    LayerJob<Epilogue> job = job_;
    if (weight) {
      auto* packed = reinterpret_cast<T*>(scratch + weights_offset());
      auto* packed_bias = reinterpret_cast<float*>(scratch);
      const Launch shape{dim3(std::min(ceil_div(weight_items(), kHelperThreads), 4096)), kHelperThreads};
      launch(pack_kernel<T>, shape, stream, job.map, weight, bias, kWidth, block_columns_, packed,
             packed_bias);
      job.weights = packed;
      job.bias = bias ? packed_bias : nullptr;
    }
    job.partials = reinterpret_cast<float*>(scratch + partials_offset());
    launch(kKernel, shape_, stream, job);
  }

  void collect(const Backpropagate& op, cudaStream_t stream, const std::byte* scratch) const {
    const Collect job{op.stencil.grid,
                      op.stencil.dilation,
                      blocks_,
                      job_.map,
                      job_.partial,
                      reinterpret_cast<const float*>(scratch + partials_offset()),
                      weight_items(),
                      weight_items() + (op.bias_gradient ? op.gradient.channels : 0),
                      op.weight_gradient,
                      op.bias_gradient};
    launch(collect_kernel, {dim3(ceil_div(job.items, kWarp)), kHelperThreads, sizeof(float) * kHelperThreads},
           stream, job);
  }

 private:
  using Memory = TileMemory<T, kWidth>;
  static constexpr auto kKernel = layer_kernel<Epilogue, T, kWidth>;

  PartialLayout partial_layout() const {
    const int columns = job_.map.columns();
    const int squares = std::min(columns, kSlab) / kSquare * (kWidth / kSquare);
    const int pitch = std::max(job_.summed.pitch, 1);
    const int bias_rows = std::max(1, kLayerThreads * (pitch < 4 ? 1 : 4) / pitch);
    return {kWidth, columns, std::max(1, kLayerWarps / squares), bias_rows, pitch};
  }

  int weight_items() const { return block_columns_ * job_.map.columns() * kWidth; }
  size_t partial_bytes() const { return sizeof(float) * job_.partial.floats(); }
  size_t weights_offset() const { return sizeof(float) * block_columns_ * kWidth; }
  size_t partials_offset() const { return weights_offset() + sizeof(T) * weight_items(); }

  LayerJob<Epilogue> job_;
  int block_columns_;
  int blocks_ = 0;
  Launch shape_{};
};

template <class T, int kWidth>
Bound bind_layer(const Propagate& op, const LayerJob<ForwardEpilogue>& job, const Gpu& gpu) {
  const LayerLaunch<ForwardEpilogue, T, kWidth> layer(job, gpu);
  return {layer.scratch_bytes(), [=](cudaStream_t stream, void* scratch) {
            layer.enqueue(op.weight, op.bias, stream, static_cast<std::byte*>(scratch));
          }};
}

template <class T, int kWidth>
Bound bind_layer(const Backpropagate& op, const LayerJob<BackwardEpilogue>& job, const Gpu& gpu) {
  const LayerLaunch<BackwardEpilogue, T, kWidth> layer(job, gpu);
  return {layer.scratch_bytes(), [=](cudaStream_t stream, void* scratch) {
            layer.enqueue(op.epilogue.gated ? op.weight : nullptr, nullptr, stream,
                          static_cast<std::byte*>(scratch));
            layer.collect(op, stream, static_cast<std::byte*>(scratch));
          }};
}

LayerJob<ForwardEpilogue> job_of(const Propagate& op) {
  return {.stencil = op.stencil,
          .source = op.input,
          .map = {op.stencil.matrices, op.input.channels, op.outputs, op.input.pitch, true, op.parts},
          .pitch = pitch_of(op.outputs),
          .epilogue = op.epilogue,
          .margin = op.margin};
}

LayerJob<BackwardEpilogue> job_of(const Backpropagate& op) {
  const math::BackwardSides sides = math::sides_of(op);
  return {.stencil = sides.stencil,
          .source = sides.source,
          .map = {op.stencil.matrices, op.input.channels, op.gradient.channels, sides.source.pitch,
                  sides.gathers_input},
          .pitch = sides.other.pitch,
          .epilogue = op.epilogue,
          .other = sides.other,
          .summed = op.bias_gradient ? op.gradient : Tensor{}};
}

// Wider blocks gather less often, but the widest needs more shared memory than some GPUs have.
template <class T, class Op>
Bound bind_width(const Op& op, const Gpu& gpu) {
  const auto job = job_of(op);
  if (job.pitch > 32 && sizeof(TileMemory<T, 64>) <= gpu.most_shared_bytes) {
    return bind_layer<T, 64>(op, job, gpu);
  }
  return job.pitch > 16 ? bind_layer<T, 32>(op, job, gpu) : bind_layer<T, 16>(op, job, gpu);
}

}  // namespace

Bound bind(const LayerOperation& operation, const Gpu& gpu) {
  return std::visit(
      [&](const auto& op) {
        return op.input.element == Element::bf16 ? bind_width<__nv_bfloat16>(op, gpu)
                                                 : bind_width<float>(op, gpu);
      },
      operation);
}

}  // namespace ag::cuda
