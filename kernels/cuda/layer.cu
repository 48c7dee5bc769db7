// Chooses the layer kernel's form and size for each layer, and lays out its scratch memory.
#include <optional>

#include "kernels/cuda/bind.cuh"
#include "kernels/cuda/layer_kernel.cuh"
#include "kernels/cuda/layer_weights.cuh"

namespace ag::cuda {
namespace {

// Layers are packed and collected together until their scratch memory passes this.
constexpr size_t kMostGroupBytes = size_t{128} << 20U;
// Larger weights would leave too little of the L1 cache, with which shared memory competes.
constexpr size_t kMostSharedWeightBytes = size_t{64} << 10U;

// A layer's launches. Every function takes the start of the scratch memory.
struct BoundLayer {
  std::function<Packing(std::byte*)> packing;  // optional
  std::vector<std::function<void(cudaStream_t, std::byte*)>> kernels;
  std::function<Collection(std::byte*)> collection;  // optional
};

// Gives out parts of the scratch memory, as offsets.
struct Scratch {
  size_t take(size_t bytes) { return std::exchange(end, end + round_up(bytes, size_t{256})); }

  size_t end = 0;
};

template <class Epilogue, class T, int kWidth>
class LayerBinder {
 public:
  LayerBinder(const LayerJob<Epilogue>& job, const WeightMap& map, const Gpu& gpu, Scratch& scratch)
      : job_(job), map_(map), gpu_(gpu), scratch_(scratch), widths_(ceil_div(job.pitch, kWidth)) {
    map_.matrix_columns = std::max(job.source.pitch, kPieceColumns<T>);
    job_.pieces = {job.stencil, map_.matrix_columns / kPieceColumns<T>};
    job_.slabs = ceil_div(map.matrices * map_.matrix_columns, kSlabColumns<T>);
#ifdef AG_TUNE
    job_.knobs = {knob("ZS", 2), knob("YS", 2), knob("PF", 2), knob("STRIDE", 64), knob("SW", 1)};
#endif
  }

  BoundLayer bind(const Propagate& op) {
    add_packing(op.weight, op.bias);
    add_kernel<0>(true, nullptr);
    return layer_;
  }

  // One launch does it all if a warp can hold the whole weight gradient. If not, blocks share its columns
  // out, and a second launch does the product, whose epilogue may overwrite what the first has read.
  BoundLayer bind(const Backpropagate& op) {
    constexpr int kFew = 32;
    constexpr int kMany = kWidth == 16 ? 128 : 96;
    const int columns = job_.slabs * kSlabColumns<T>;
    const bool is_fused = op.epilogue.gated && columns <= knob("FUSE", 1) * kMany;
    if (op.epilogue.gated) add_packing(op.weight, nullptr);
    if (columns <= kFew) {
      add_kernel<kFew>(is_fused, &op);
    } else {
      add_kernel<kMany>(is_fused, &op);
    }
    if (op.epilogue.gated && !is_fused) add_kernel<0>(true, nullptr);
    return layer_;
  }

 private:
  size_t block_weight_bytes() const { return sizeof(T) * job_.slabs * kSlabColumns<T> * kWidth; }

  void add_packing(const float* weight, const float* bias) {
    weights_ = scratch_.take(block_weight_bytes() * widths_);
    if (bias) bias_ = scratch_.take(sizeof(float) * widths_ * kWidth);
    const Packing packing{map_, kWidth, widths_ * kWidth, job_.slabs, job_.source.element, weight, bias};
    layer_.packing = [packing, weights = weights_, bias = bias_](std::byte* scratch) {
      Packing placed = packing;
      placed.packed = scratch + weights;
      if (bias) placed.packed_bias = reinterpret_cast<float*>(scratch + *bias);
      return placed;
    };
  }

  // There are as many blocks as run at once, so there is no second wave.
  template <int kHeldColumns>
  void add_kernel(bool has_product, const Backpropagate* gradients) {
    using Shape = LayerShape<T, kWidth, kHeldColumns>;
    constexpr auto kKernel = layer_kernel<Epilogue, T, kWidth, kHeldColumns>;
    LayerJob<Epilogue> job = job_;
    if (!gradients) job.other = {};
    const int warps = std::min<int>(Shape::kMostWarps / knob("SPLIT", 1),
                                    (gpu_.most_shared_bytes - sizeof(BlockState)) / Shape::kWarpBytes);
    size_t shared_bytes = sizeof(BlockState) + warps * Shape::kWarpBytes;
    if (has_product && job.knobs.shared_weights &&
        block_weight_bytes() <= std::min(kMostSharedWeightBytes, gpu_.most_shared_bytes - shared_bytes)) {
      job.weights_offset = static_cast<int>(std::exchange(shared_bytes, shared_bytes + block_weight_bytes()));
    }
    allow_shared_memory(kKernel, gpu_);
    int resident = 0;
    AG_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kKernel, warps * kWarp, shared_bytes));
    const int tasks =
        widths_ * (gradients ? ceil_div(job.slabs * kSlabColumns<T>, std::max(kHeldColumns, 1)) : 1);
    const int blocks = std::max(1, resident * gpu_.multiprocessors / tasks);
    const size_t partials =
        gradients ? scratch_.take(sizeof(float) * Shape::kPartialFloats * tasks * blocks) : 0;

    const Launch shape{dim3(blocks, tasks), warps * kWarp, shared_bytes};
    layer_.kernels.emplace_back(
        [=, weights = weights_, bias = bias_](cudaStream_t stream, std::byte* scratch) {
          LayerJob<Epilogue> placed = job;
          if (has_product) placed.weights = reinterpret_cast<const Piece*>(scratch + weights);
          if (bias) placed.bias = reinterpret_cast<const float*>(scratch + *bias);
          placed.partials = reinterpret_cast<float*>(scratch + partials);
          launch_early(kKernel, shape, stream, placed);
        });
    if (!gradients) return;
    const Collection collection{map_,
                                kWidth,
                                widths_,
                                kHeldColumns,
                                tasks,
                                blocks,
                                warps,
                                job.stencil.grid,
                                nullptr,
                                gradients->weight_gradient,
                                gradients->bias_gradient};
    layer_.collection = [=](std::byte* scratch) {
      Collection placed = collection;
      placed.partials = reinterpret_cast<const float*>(scratch + partials);
      return placed;
    };
  }

  LayerJob<Epilogue> job_;
  WeightMap map_;
  const Gpu& gpu_;
  Scratch& scratch_;
  int widths_;
  size_t weights_ = 0;
  std::optional<size_t> bias_;
  BoundLayer layer_;
};

// The operands take the gathered tensor's type. Under bf16 that is still fp32 for the output's gradient.
template <class Op, class Epilogue>
BoundLayer bind_job(const Op& op, const LayerJob<Epilogue>& job, const WeightMap& map, const Gpu& gpu,
                    Scratch& scratch) {
  const auto bind_as = [&]<class T>(T /*element*/) {
    return job.pitch > 16 ? LayerBinder<Epilogue, T, 32>(job, map, gpu, scratch).bind(op)
                          : LayerBinder<Epilogue, T, 16>(job, map, gpu, scratch).bind(op);
  };
  return job.source.element == Element::fp32 ? bind_as(float()) : bind_as(__nv_bfloat16());
}

BoundLayer bind_layer(const Propagate& op, const Gpu& gpu, Scratch& scratch) {
  const LayerJob<ForwardEpilogue> job{.stencil = op.stencil,
                                      .source = op.input,
                                      .pitch = pitch_of(op.outputs),
                                      .epilogue = op.epilogue,
                                      .margin = op.margin};
  const WeightMap map{.matrices = op.stencil.matrices,
                      .inputs = op.input.channels,
                      .outputs = op.outputs,
                      .input_is_gathered = true,
                      .parts = op.parts};
  return bind_job(op, job, map, gpu, scratch);
}

BoundLayer bind_layer(const Backpropagate& op, const Gpu& gpu, Scratch& scratch) {
  const math::BackwardSides sides = math::sides_of(op);
  const LayerJob<BackwardEpilogue> job{.stencil = sides.stencil,
                                       .source = sides.source,
                                       .pitch = sides.other.pitch,
                                       .epilogue = op.epilogue,
                                       .other = sides.other,
                                       .summed = op.bias_gradient ? op.gradient : Tensor{}};
  const WeightMap map{.matrices = op.stencil.matrices,
                      .inputs = op.input.channels,
                      .outputs = op.gradient.channels,
                      .input_is_gathered = sides.gathers_input};
  return bind_job(op, job, map, gpu, scratch);
}

// Launches the jobs that `member` gives for those of the layers that have one.
template <class Job>
void enqueue_jobs(const std::vector<BoundLayer>& layers, std::function<Job(std::byte*)> BoundLayer::*member,
                  cudaStream_t stream, std::byte* scratch) {
  std::vector<Job> jobs;
  for (const BoundLayer& layer : layers) {
    if (layer.*member) jobs.push_back((layer.*member)(scratch));
  }
  enqueue(std::span<const Job>(jobs), stream);
}

}  // namespace

std::vector<Bound> bind(std::span<const LayerOperation> operations, const Gpu& gpu, size_t first_byte) {
  std::vector<Bound> launches;
  while (launches.size() < operations.size()) {
    const auto group = std::make_shared<std::vector<BoundLayer>>();
    Scratch scratch;
    scratch.take(first_byte);
    for (const LayerOperation& operation : operations.subspan(launches.size())) {
      if (scratch.end > first_byte + kMostGroupBytes) break;
      group->push_back(std::visit([&](const auto& op) { return bind_layer(op, gpu, scratch); }, operation));
    }
    for (size_t i = 0; i < group->size(); ++i) {
      launches.push_back({scratch.end, [group, i](cudaStream_t stream, void* memory) {
                            auto* bytes = static_cast<std::byte*>(memory);
                            if (i == 0) enqueue_jobs(*group, &BoundLayer::packing, stream, bytes);
                            for (const auto& kernel : (*group)[i].kernels) kernel(stream, bytes);
                            if (i + 1 == group->size())
                              enqueue_jobs(*group, &BoundLayer::collection, stream, bytes);
                          }});
    }
  }
  return launches;
}

}  // namespace ag::cuda
