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

// The weights that join a channel of the other side to the panel columns of a group.
struct WeightRun {
  int channel;
  int first_column;
  int columns;
  int first_weight;
  int stride;
};

template <class Body>
void for_each_run(const PanelLayout& layout, int inputs, int outputs, int parts, bool input_is_gathered,
                  const Team& team, const Body& body) {
  constexpr int kWorthThreads = 8192;
  const int tasks = layout.groups() * inputs * outputs < kWorthThreads ? 1 : layout.groups();
  team.run(tasks, [&](int64_t task, float* /*scratch*/) {
    for (auto group = static_cast<int>(task); group < layout.groups(); group += tasks) {
      const auto index = [&](int i, int o) {
        return math::weight_index(layout.group(group).matrix, i, o, inputs, outputs, parts);
      };
      const int column = layout.column(group, 0);
      for (int c = 0; c < (input_is_gathered ? outputs : inputs); ++c) {
        body(input_is_gathered ? WeightRun{c, column, inputs, index(0, c), outputs / parts}
                               : WeightRun{c, column, outputs, index(c, 0), 1});
      }
    }
  });
}

template <class T>
Product<T> pack_weights(const PanelLayout& layout, const float* weight, int inputs, int outputs, int parts,
                        bool forward, const Team& team) {
  const int pitch = pitch_of(forward ? outputs : inputs);
  const Product<T> product(layout, pitch, team.shared());
  std::fill_n(team.shared(), Product<T>::packed_floats(layout, pitch), 0.0F);
  for_each_run(layout, inputs, outputs, parts, forward, team, [&](const WeightRun& run) {
    product.set_weights(run.first_column, run.columns, run.channel, weight + run.first_weight, run.stride);
  });
  return product;
}

// Narrow panels end in columns that no gather writes but a folded product reads.
template <class T>
T* clear_panel(const PanelLayout& layout, float* scratch) {
  T* panel = reinterpret_cast<T*>(scratch);
  if (layout.blocks() > 0) {
    std::fill_n(panel + (layout.columns() - kChannelBlock) * kChunk, PanelLayout::kBlockFloats, T{});
  }
  return panel;
}

template <class T>
void run(const Propagate& op, PanelLayout& layout, const Team& team) {
  const Grid& grid = *op.stencil.grid;
  const int pitch = pitch_of(op.outputs);
  layout.arrange(op.stencil, op.input, grid.extent);
  const Gather gather(op.stencil, op.input, layout);
  const Product<T> product =
      pack_weights<T>(layout, op.weight, op.input.channels, op.outputs, op.parts, true, team);
  for (int c = 0; op.bias && c < op.outputs; ++c) product.bias(c) = op.bias[c];

  const bool streaming = streams(grid, result_of(op.epilogue));
  const math::Needed needed(grid, op.margin);
  const Traversal traversal(grid, op.stencil.dilation, op.input.voxel_bytes(), kMostTasks);
  team.run(traversal.tasks(), [&](int64_t task, float* scratch) HWY_ATTR {
    T* panel = clear_panel<T>(layout, scratch);
    float* result = scratch + layout.columns() * kChunk;
    ChunkTaps taps;
    traversal.for_each_chunk(task, [&](int64_t first, const NextChunk& next) HWY_ATTR {
      if (!needed.meets(static_cast<int>(first), kChunk)) return;
      gather.find_taps(first, taps);

      Lookahead ahead;
      gather.prefetch(next, ahead);
      if (!streaming) ahead.add(op.epilogue, pitch, next.first);
      typename Product<T>::Chunk chunk{taps, panel, result, ahead};
      product.multiply(gather, first, chunk, false, [&](int row, int rows) HWY_ATTR {
        if (streaming) {
          return finish_run<true>(op.epilogue, result + row * pitch, (first + row) * pitch, rows * pitch);
        }
        finish_run<false>(op.epilogue, result + row * pitch, (first + row) * pitch, rows * pitch);
      });
      ahead.fetch_rest();
    });
    hwy::FlushStream();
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
      : BackwardSides(math::sides_of(op)), panel(layout) {
    layout.arrange(stencil, source, extent);
    weight_floats = panel.columns() * other.pitch;
    partial_floats = weight_floats + round_up(op.gradient.pitch, kChannelBlock);
    const int64_t most_floats = int64_t{stencil.matrices + 1} * source.pitch * other.pitch;
    most_tasks = std::clamp<int64_t>(kMostPartialFloats / most_floats, 16, kMostTasks);
  }

  const PanelLayout& panel;
  int weight_floats;
  int partial_floats;  // the weight gradient, then the bias gradient
  int64_t most_tasks;
};

void collect_gradients(const Backpropagate& op, const BackwardLayout& layout, float* partials, int64_t tasks,
                       const Team& team) {
  const int64_t vectors = layout.partial_floats / kLanes;
  const int64_t parts = std::min(vectors, task_count(vectors * tasks, 4096));
  team.run(parts, [&](int64_t part, float* /*scratch*/) HWY_ATTR {
    const Range range = part_of(vectors, parts, part);
    for (int64_t task = 1; task < tasks; ++task) {
      const float* partial = partials + task * layout.partial_floats;
      for (int64_t i = range.begin * kLanes; i < range.end * kLanes; i += kLanes) {
        hn::Store(hn::Add(hn::Load(Floats(), partials + i), hn::Load(Floats(), partial + i)), Floats(),
                  partials + i);
      }
    }
  });

  const int inputs = op.input.channels;
  const int outputs = op.gradient.channels;
  std::fill_n(op.weight_gradient, op.stencil.matrices * inputs * outputs, 0.0F);
  const int pitch = layout.other.pitch;
  for_each_run(layout.panel, inputs, outputs, 1, layout.gathers_input, team, [&](const WeightRun run) {
    for (int i = 0; i < run.columns; ++i) {
      op.weight_gradient[run.first_weight + i * run.stride] =
          partials[(run.first_column + i) * pitch + run.channel];
    }
  });
  if (!op.bias_gradient) return;
  for (int o = 0; o < outputs; ++o) {
    op.bias_gradient[o] = 0;
    for (int c = o; c < line_floats(op.gradient.pitch); c += op.gradient.pitch) {
      op.bias_gradient[o] += partials[layout.weight_floats + c];
    }
  }
}

template <class T>
void run(const Backpropagate& op, PanelLayout& panel_layout, const Team& team) {
  const Grid& grid = *op.stencil.grid;
  const BackwardLayout layout(op, panel_layout, grid.extent);
  const Gather gather(layout.stencil, layout.source, layout.panel);
  std::optional<Product<T>> product;
  if (op.epilogue.gated) {
    product.emplace(
        pack_weights<T>(layout.panel, op.weight, op.input.channels, op.gradient.channels, 1, false, team));
  }
  float* partials = team.shared() + Product<T>::packed_floats(layout.panel, layout.other.pitch);

  const int pitch = layout.other.pitch;
  // A result that overwrites what the chunk has just read is in the cache already.
  const bool streaming =
      streams(grid, op.epilogue.gated) && op.epilogue.gated.data != op.input.data && !op.epilogue.skip;
  const Traversal traversal(grid, op.stencil.dilation, layout.source.voxel_bytes(), layout.most_tasks);
  team.run(traversal.tasks(), [&](int64_t task, float* scratch) HWY_ATTR {
    T* panel = clear_panel<T>(layout.panel, scratch);
    float* result = scratch + layout.panel.columns() * kChunk;
    float* pairs = result + pitch * kChunk;
    float* partial = partials + task * layout.partial_floats;
    std::fill_n(partial, layout.partial_floats, 0.0F);
    ChunkTaps taps;
    traversal.for_each_chunk(task, [&](int64_t first, const NextChunk& next) HWY_ATTR {
      gather.find_taps(first, taps);

      Lookahead ahead;
      gather.prefetch(next, ahead);
      ahead.add(layout.other, next.first);
      ahead.add(op.epilogue, pitch, next.first);
      typename Product<T>::Chunk chunk{taps, panel, result, ahead};
      if (product) {
        product->multiply(gather, first, chunk, true, [](int /*row*/, int /*rows*/) {});
      } else {
        gather.fill(first, taps, panel);
      }

      add_outer_product(layout.panel, panel, static_cast<const T*>(layout.other.data) + first * pitch, pitch,
                        pairs, partial, ahead);
      if (op.bias_gradient) {
        with_element(op.gradient.element, [&]<class Stored>(Stored /*element*/) HWY_ATTR {
          add_columns(static_cast<const Stored*>(op.gradient.data) + first * op.gradient.pitch,
                      op.gradient.pitch, partial + layout.weight_floats);
        });
      }
      ahead.fetch_rest();
      if (!product) return;
      // Last, since it may overwrite the input that the outer product reads.
      if (streaming) return finish_run<true>(op.epilogue, result, first * pitch, kChunk * pitch);
      finish_run<false>(op.epilogue, result, first * pitch, kChunk * pitch);
    });
    if (streaming) hwy::FlushStream();
  });
  collect_gradients(op, layout, partials, traversal.tasks(), team);
}

void reserve(const Propagate& op, PanelLayout& layout, Team& team) {
  layout.arrange(op.stencil, op.input, kEveryAxis);
  const auto columns = static_cast<size_t>(layout.columns());
  const int pitch = pitch_of(op.outputs);
  team.reserve(Product<float>::packed_floats(layout, pitch), (columns + pitch) * kChunk);
}

void reserve(const Backpropagate& op, PanelLayout& panel_layout, Team& team) {
  const BackwardLayout layout(op, panel_layout, kEveryAxis);
  team.reserve(Product<float>::packed_floats(layout.panel, layout.other.pitch) +
                   layout.most_tasks * layout.partial_floats,
               size_t{kChunk} * 3 / 2 * (layout.panel.columns() + layout.other.pitch));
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
