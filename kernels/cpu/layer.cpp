// The fused layer kernels. Each chunk of voxels is gathered into a panel in L1, multiplied, and finished by
// the epilogue, so a tensor is read once and written once.
//
//   forward    result = gathered(input) @ W + bias
//   backward   result = gathered(gradient) @ W^T,  dW^T += gathered(gradient)^T @ input,  by adjoint taps
//
// Weight gradients are summed in registers over a chunk, in fp32 over a task, and then over tasks in order.
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/layer.cpp"
#include <hwy/foreach_target.h>

#include <optional>

#include "kernels/cpu/bind.h"
#include "kernels/cpu/finish-inl.h"
#include "kernels/cpu/outer_product-inl.h"
#include "kernels/cpu/product-inl.h"
#include "kernels/math/needed.h"

HWY_BEFORE_NAMESPACE();
namespace ag::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostPartialFloats = int64_t{4} << 20U;
constexpr Extent kEveryAxis{2, 2, 2};

// One voxel's channels, or as many voxels as fill a vector.
int line_floats(int pitch) { return std::max(pitch, kLanes); }

Traversal traversal_of(const Stencil& stencil, const Tensor& source, const PanelLayout& layout,
                       int64_t most_tasks) {
  return {*stencil.grid, layout.has_z_taps() ? stencil.dilation : 0, source.voxel_bytes(), most_tasks};
}

template <class T>
Product<T> pack_weights(const PanelLayout& layout, const Strips& strips, const WeightIndex& index,
                        const float* weight, const float* bias, const Team& team) {
  constexpr int kWorthThreads = 8192;
  const Product<T> product(layout, strips, team.shared());
  const int tasks = strips.floats() < kWorthThreads ? 1 : strips.count();
  team.run(tasks, [&](int64_t task, float* /*scratch*/) {
    for (int strip = 0, number = 0; strip < strips.end(); strip += strips.width_at(strip)) {
      if (number++ % tasks == task) product.pack(strip, index, weight, bias);
    }
  });
  return product;
}

template <class T>
void run(const Propagate& op, PanelLayout& layout, const Team& team) {
  const Grid& grid = *op.stencil.grid;
  layout.arrange(op.stencil, op.input, grid.extent);
  const Gather gather(op.stencil, op.input, layout);
  const Strips strips(layout.columns(), op.outputs);
  const WeightIndex index(layout, op.input.channels, op.outputs, op.parts, true);
  const Product<T> product = pack_weights<T>(layout, strips, index, op.weight, op.bias, team);

  const int pitch = strips.pitch();
  const bool streaming = streams(grid, result_of(op.epilogue));
  const Finisher<ForwardEpilogue> finish_rows = finisher_for(op.epilogue, streaming);
  const math::Needed needed(grid, op.margin);
  const Traversal traversal = traversal_of(op.stencil, op.input, layout, kMostTasks);
  team.run(traversal.tasks(), [&](int64_t task, float* scratch) HWY_ATTR {
    Chunk<T> chunk(gather, layout, strips, scratch);
    traversal.for_each_chunk(task, [&](int64_t first, const NextChunk& next) HWY_ATTR {
      if (!needed.meets(static_cast<int>(first), kChunk)) return;
      chunk.start(first, next);
      if (!streaming) chunk.ahead.add(op.epilogue, pitch, next.first);
      product.multiply(chunk, false);
      chunk.ahead.fetch_rest();
      finish_rows(op.epilogue, chunk.result, first * pitch, kChunk * pitch);
    });
    if (streaming) hwy::FlushStream();
  });
}

// line[c] += the chunk's values in column c. A narrow tensor leaves one partial sum for each voxel of a
// vector.
template <class T>
void add_columns(const T* chunk, int pitch, float* line) {
  constexpr int kChains = 3;
  const int stride = line_floats(pitch);
  for (int c = 0; c < stride; c += kLanes) {
    Real sums[kChains] = {0.0F, 0.0F, 0.0F};
    for (int i = c; i < kChunk * pitch; i += kChains * stride) {
      for (int chain = 0; chain < kChains; ++chain) {
        sums[chain] = sums[chain] + load_floats(Floats(), chunk + i + chain * stride);
      }
    }
    hn::Store((sums[0] + sums[1] + sums[2] + hn::Load(Floats(), line + c)).raw, Floats(), line + c);
  }
}

// Which tensor a backward pass gathers, and the partial sums that each of its tasks leaves.
struct BackwardLayout : math::BackwardSides {
  BackwardLayout(const Backpropagate& op, PanelLayout& layout, const Extent& extent)
      : BackwardSides(math::sides_of(op)),
        panel(layout.arrange(stencil, source, extent)),
        strips(panel.columns(), other.channels),
        index(panel, op.input.channels, op.gradient.channels, 1, gathers_input),
        partial_floats(strips.floats() + round_up(op.gradient.pitch, kChannelBlock)) {
    const int64_t most_floats = int64_t{stencil.matrices + 1} * source.pitch * other.pitch;
    most_tasks = std::clamp<int64_t>(kMostPartialFloats / most_floats, 16, kMostTasks);
  }

  const PanelLayout& panel;
  Strips strips;
  WeightIndex index;
  int partial_floats;  // the weight gradient, then the bias gradient
  int64_t most_tasks;
};

// Adds the same `count` floats of every later task to those of the first.
void add_partials(const BackwardLayout& layout, float* sums, int count, int64_t tasks) {
  for (int64_t task = 1; task < tasks; ++task) {
    const float* partial = sums + task * layout.partial_floats;
    for (int i = 0; i < count; i += kLanes) {
      hn::Store(hn::Add(hn::Load(Floats(), sums + i), hn::Load(Floats(), partial + i)), Floats(), sums + i);
    }
  }
}

// Sums one block of columns over the tasks, and puts that in the layer's order.
void collect_block(const BackwardLayout& layout, int first_column, float* partials, int64_t tasks,
                   float* gradient) {
  const Strips& strips = layout.strips;
  const ptrdiff_t channel_step = layout.index.of_channel(1);
  for (int strip = 0; strip < strips.end(); strip += strips.width_at(strip)) {
    with_power_of_two<kStrip>(strips.end() - strip, [&](auto width) HWY_ATTR {
      constexpr int kWidth = width;
      constexpr int kFold = fold_for(width);
      const int channels = std::min<int>(width, strips.channels() - strip);
      float* sums = partials + strips.offset_of(strip) + first_column * width;
      add_partials(layout, sums, kChannelBlock * width, tasks);
      for (int k = 0; k < kChannelBlock; ++k) {
        const int place = layout.index.of_column(first_column + k);
        if (place == WeightIndex::kPadding) continue;
        const float* from = sums + k / kFold * kFold * width + k % kFold;
        float* to = gradient + place + strip * channel_step;
#pragma GCC unroll 32
        for (int c = 0; c < kWidth; ++c) {
          if (c < channels) to[c * channel_step] = from[first_lane(width, c)];
        }
      }
    });
  }
}

void collect_gradients(const Backpropagate& op, const BackwardLayout& layout, float* partials, int64_t tasks,
                       const Team& team) {
  const int outputs = op.gradient.channels;
  if (layout.panel.groups() < op.stencil.matrices) {
    std::fill_n(op.weight_gradient, op.stencil.matrices * op.input.channels * outputs, 0.0F);
  }
  const int blocks = layout.panel.blocks();
  const int64_t parts =
      std::min<int64_t>(blocks, task_count(layout.partial_floats * (tasks + kLanes), 65536));
  team.run(parts, [&](int64_t part, float* /*scratch*/) HWY_ATTR {
    const Range range = part_of(blocks, parts, part);
    for (auto block = static_cast<int>(range.begin); block < range.end; ++block) {
      collect_block(layout, block * kChannelBlock, partials, tasks, op.weight_gradient);
    }
  });

  if (!op.bias_gradient) return;
  float* line = partials + layout.strips.floats();
  team.run(1, [&](int64_t /*task*/, float* /*scratch*/)
                  HWY_ATTR { add_partials(layout, line, line_floats(op.gradient.pitch), tasks); });
  for (int o = 0; o < outputs; ++o) {
    op.bias_gradient[o] = 0;
    for (int c = o; c < line_floats(op.gradient.pitch); c += op.gradient.pitch)
      op.bias_gradient[o] += line[c];
  }
}

template <class T>
void run(const Backpropagate& op, PanelLayout& panel_layout, const Team& team) {
  const Grid& grid = *op.stencil.grid;
  const BackwardLayout layout(op, panel_layout, grid.extent);
  const Gather gather(layout.stencil, layout.source, layout.panel);
  std::optional<Product<T>> product;
  if (op.epilogue.gated) {
    product.emplace(pack_weights<T>(layout.panel, layout.strips, layout.index, op.weight, nullptr, team));
  }
  float* partials = team.shared() + Product<T>::packed_floats(layout.strips);

  const int pitch = layout.other.pitch;
  // A result that overwrites what the chunk has just read is in the cache already.
  const bool streaming =
      streams(grid, op.epilogue.gated) && op.epilogue.gated.data != op.input.data && !op.epilogue.skip;
  const Finisher<BackwardEpilogue> finish_rows = finisher_for(op.epilogue, streaming);
  const Traversal traversal = traversal_of(op.stencil, layout.source, layout.panel, layout.most_tasks);
  team.run(traversal.tasks(), [&](int64_t task, float* scratch) HWY_ATTR {
    Chunk<T> chunk(gather, layout.panel, layout.strips, scratch);
    float* room = scratch + Chunk<T>::scratch_floats(layout.panel, layout.strips);
    float* partial = partials + task * layout.partial_floats;
    std::fill_n(partial, layout.partial_floats, 0.0F);
    traversal.for_each_chunk(task, [&](int64_t first, const NextChunk& next) HWY_ATTR {
      chunk.start(first, next);
      chunk.ahead.add(layout.other, next.first);
      chunk.ahead.add(op.epilogue, pitch, next.first);
      if (product) {
        product->multiply(chunk, true);
      } else {
        chunk.fill();
      }

      add_outer_product(chunk.rows, static_cast<const T*>(layout.other.data) + first * pitch, layout.strips,
                        room, partial, chunk.ahead);
      if (op.bias_gradient) {
        with_element(op.gradient.element, [&]<class Stored>(Stored /*element*/) HWY_ATTR {
          add_columns(static_cast<const Stored*>(op.gradient.data) + first * op.gradient.pitch,
                      op.gradient.pitch, partial + layout.strips.floats());
        });
      }
      chunk.ahead.fetch_rest();
      // Last, since it may overwrite the input that the outer product reads.
      if (product) finish_rows(op.epilogue, chunk.result, first * pitch, kChunk * pitch);
    });
    if (streaming) hwy::FlushStream();
  });
  collect_gradients(op, layout, partials, traversal.tasks(), team);
}

void reserve(const Propagate& op, PanelLayout& layout, Team& team) {
  const Strips strips(layout.arrange(op.stencil, op.input, kEveryAxis).columns(), op.outputs);
  team.reserve(Product<float>::packed_floats(strips), Chunk<float>::scratch_floats(layout, strips));
}

void reserve(const Backpropagate& op, PanelLayout& panel_layout, Team& team) {
  const BackwardLayout layout(op, panel_layout, kEveryAxis);
  team.reserve(Product<float>::packed_floats(layout.strips) + layout.most_tasks * layout.partial_floats,
               Chunk<float>::scratch_floats(layout.panel, layout.strips) +
                   outer_product_room(layout.panel, layout.strips));
}

// Of the products. The output's gradient is in fp32, and a network of one layer multiplies by that.
Element element_of(const Propagate& op) { return op.input.element; }
Element element_of(const Backpropagate& op) { return math::sides_of(op).other.element; }

Program bind_layer(const LayerOperation& operation, Team& team) {
  return std::visit(
      [&](const auto& op) -> Program {
        const auto layout = std::make_shared<PanelLayout>();
        reserve(op, *layout, team);
        Program program;
        with_element(element_of(op), [&]<class T>(T /*element*/) {
          program = [op, layout, &team] { run<T>(op, *layout, team); };
        });
        return program;
      },
      operation);
}

}  // namespace
}  // namespace ag::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ag::cpu {

HWY_EXPORT(bind_layer);

Program bind(const LayerOperation& operation, Team& team) {
  return HWY_DYNAMIC_DISPATCH(bind_layer)(operation, team);
}

}  // namespace ag::cpu
#endif
