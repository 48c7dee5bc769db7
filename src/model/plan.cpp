#include "model/plan.h"

#include <utility>

#include "base/error.h"
#include "kernels/math/taps.h"

namespace ag {
namespace {

// Whether the backward pass can tell the activation's slope from the next layer's input, which it has anyway.
bool output_tells_slope(const Layer& layer, const Layer& next) {
  if (layer.activation == Activation::gelu || layer.residual || !next.learns()) return false;
  // Dropout keeps a rectifier's sign wherever a gradient passes, unless a skip carries one around it.
  return next.dropout == 0 || (layer.activation != Activation::tanh && !next.residual);
}

Tensor popped(std::vector<Tensor>& stack) {
  const Tensor top = stack.back();
  stack.pop_back();
  return top;
}

}  // namespace

Plan::Plan(Runtime& runtime, const Capacity& capacity, const Tensor& weights, bool trimmed)
    : runtime_(runtime),
      workspace_(runtime.workspace()),
      network_(runtime.network()),
      capacity_(capacity),
      weights_(weights.floats()),
      trimmed_(trimmed) {
  if (capacity[0] > kMostGridVoxels) {
    refuse("a grid of {} voxels is over the limit of {}; lower train.patch, --tile or --shape", capacity[0],
           kMostGridVoxels);
  }
  workspace_.give_back_all();
}

Tensor Plan::take(int channels, Element element, int grid) {
  return workspace_.take_tensor(capacity_[grid], channels, element);
}

void Plan::take_sample_buffers() {
  input_ = take_hidden(network_.inputs(), 0);
  geometry_[0].mask = workspace_.take<uint8_t>(capacity_[0]);
}

Tensor Plan::crop(int target_channels) {
  take_sample_buffers();
  const Tensor target = target_channels > 0 ? take(target_channels) : Tensor{};
  add(Crop{.sample = runtime_.sample(), .input = input_, .target = target, .mask = geometry_[0].mask});
  return target;
}

Tensor Plan::resample(int target_channels, bool target_is_labels) {
  take_sample_buffers();
  const Tensor target = take(target_channels);
  add(Resample{runtime_.sample(), grid(), input_, target, target_is_labels, geometry_[0].mask});
  return target;
}

void Plan::perturb(bool blurs) {
  const Tensor blurred = blurs ? take_hidden(input_.channels, 0) : Tensor{};
  if (blurs) add(Blur{runtime_.sample(), grid(), links(0, 1), input_, blurred});
  add(Perturb{runtime_.sample(), grid(), input_, blurred});
  workspace_.give_back(blurred.data);
}

const Link* Plan::links(int grid, int dilation) {
  const Link*& known = geometry_[grid].links[dilation];
  if (!known) {
    const Connect op{this->grid(grid), geometry_[grid].mask, dilation,
                     workspace_.take<Link>(padded_count(capacity_[grid]))};
    add(op);
    known = op.links;
  }
  return known;
}

const float* Plan::scale(const Layer& layer, unsigned taps) {
  if (taps == 0) return nullptr;
  const float*& known = geometry_[grid_of(layer)].scales[{layer.dilation, taps}];
  if (!known) {
    const Weigh op{.grid = grid(grid_of(layer)),
                   .links = links(grid_of(layer), layer.dilation),
                   .taps = taps,
                   .square_root = network_.config.norm == Norm::symmetric,
                   .scale = take(1, Element::fp32, grid_of(layer))};
    add(op);
    known = op.scale.floats();
  }
  return known;
}

void Plan::add_coarsen(int fine, int coarse, const Extent& factor, bool with_shares) {
  const Coarsen op{.grid = grid(coarse),
                   .fine = grid(fine),
                   .factor = factor,
                   .fine_mask = geometry_[fine].mask,
                   .mask = workspace_.take<uint8_t>(capacity_[coarse]),
                   .share = with_shares ? workspace_.take<float>(capacity_[fine]) : nullptr};
  add(op);
  geometry_[coarse] = {op.mask, op.share};
}

Tensor Plan::trim(const Tensor& tensor, int from, int to) {
  constexpr Extent kSameLevel{1, 1, 1};
  const Tensor part = take_hidden(tensor.channels, to);
  add_coarsen(from, to, kSameLevel, false);
  add(Transfer<ForwardTail>{grid(to), grid(from), kSameLevel, false, nullptr, tensor, {.output = part}});
  return part;
}

Stencil Plan::stencil(const Layer& layer) {
  Stencil stencil{.grid = grid(grid_of(layer)),
                  .links = links(grid_of(layer), layer.dilation),
                  .dilation = layer.dilation,
                  .matrices = layer.matrices,
                  .matrix = layer.matrix};
  for (int tap = 0; tap < kTaps; tap += 2) {
    stencil.here[math::axis_of(tap)] = scale(layer, network_.counted_taps(layer, tap));
  }
  if (network_.config.norm == Norm::symmetric) stencil.there = stencil.here;
  return stencil;
}

Dropout Plan::dropout(size_t layer) const {
  const float rate = network_.layers[layer].dropout;
  return rate > 0 ? Dropout{&runtime_.sample()->random_key, static_cast<uint32_t>(layer), rate} : Dropout{};
}

// A restriction or a prolongation, or by its tail the gradient of one.
template <class Tail>
void Plan::add_transfer(size_t index, const Tensor& input, const Tail& tail) {
  const Layer* from = &network_.layers[index - 1];
  const Layer* to = &network_.layers[index];
  const float* share = to->kind == LayerKind::restriction ? geometry_[grid_of(*to)].share : nullptr;
  if (std::is_same_v<Tail, BackwardTail>) std::swap(from, to);
  add(Transfer<Tail>{grid(grid_of(*to)), grid(grid_of(*from)),
                     network_.config.coarsening[std::min(from->level, to->level)], to->level > from->level,
                     share, input, tail});
}

void Plan::add_propagate(const Layer& layer, const Tensor& input, const ForwardTail& tail) {
  const auto margin = [&](int more) {
    return trimmed_ ? std::array{layer.needed[0] + more, layer.needed[1] + more} : Propagate().margin;
  };
  Propagate op{
      stencil(layer), input,    weights_ + layer.weight_offset, weights_ + layer.bias_offset(), layer.outputs,
      tail,           margin(0)};
  if (layer.order == Order::gather) return add(op);

  // Each voxel is multiplied by all matrices at once, and each tap then picks its own matrix's channels.
  const int width = layer.matrices * layer.outputs;
  Stencil own_voxel{.grid = op.stencil.grid, .links = op.stencil.links, .matrices = 1};
  own_voxel.matrix.fill(kUnusedTap);
  own_voxel.matrix[kSelfTap] = 0;
  op.input = take_hidden(width, grid_of(layer));
  add(Propagate{own_voxel,
                input,
                op.weight,
                nullptr,
                width,
                {.output = op.input},
                margin(layer.dilation),
                layer.matrices});
  std::vector<float> picks(static_cast<size_t>(width) * width);
  for (int c = 0; c < width; ++c)
    picks[(c / layer.outputs * width + c) * layer.outputs + c % layer.outputs] = 1;
  const Tensor kept{workspace_.keep<float>(std::ssize(picks))};
  runtime_.write(kept, picks);
  op.weight = kept.floats();
  add(op);
  workspace_.give_back(op.input.data);
}

// All but the skip.
ForwardTail Plan::forward_tail(size_t index, bool training) {
  const Layer& layer = network_.layers[index];
  ForwardTail tail{.activation = layer.activation};
  if (index + 1 == network_.layers.size()) {
    tail.output = take(layer.outputs, Element::fp32, grid_of(layer));
    return tail;
  }
  const Layer& next = network_.layers[index + 1];
  if (training) tail.dropout = dropout(index + 1);
  if (tail.dropout.key) tail.dropped = take_hidden(layer.outputs, grid_of(layer));
  if (!tail.dropped || next.residual) tail.output = take_hidden(layer.outputs, grid_of(layer));
  if (!training || layer.activation == Activation::none || output_tells_slope(layer, next)) return tail;
  if (layer.activation == Activation::relu || layer.activation == Activation::leaky_relu) {
    tail.signs = workspace_.take<uint8_t>(padded_count(capacity_[grid_of(layer)]) * pitch_of(layer.outputs));
  } else {
    tail.slope = take_hidden(layer.outputs, grid_of(layer));
  }
  return tail;
}

Tensor Plan::forward(bool training) {
  ForwardTail previous{.output = input_};
  std::vector<Tensor> waiting;  // what restrictions took, for their prolongations
  for (size_t i = 0; i < network_.layers.size(); ++i) {
    const Layer& layer = network_.layers[i];
    const int before = i > 0 ? grid_of(network_.layers[i - 1]) : 0;
    if (layer.learns() && grid_of(layer) != before) {
      workspace_.give_back(
          std::exchange(previous.output, trim(previous.output, before, grid_of(layer))).data);
    }
    const Tensor input = previous.dropped ? previous.dropped : previous.output;
    if (layer.kind == LayerKind::restriction) {
      const auto returns = [&](const Layer& later) { return later.level < layer.level; };
      const Layer& prolongation = *std::ranges::find_if(std::span(network_.layers).subspan(i), returns);
      waiting.push_back(trimmed_ ? trim(input, before, grid_of(prolongation)) : input);
    }
    ForwardTail tail = forward_tail(i, training);
    if (layer.kind == LayerKind::restriction) {
      add_coarsen(before, grid_of(layer), network_.config.coarsening[layer.level - 1], true);
      add_transfer(i, input, tail);
      if (trimmed_) workspace_.give_back(input.data);
    } else if (layer.kind == LayerKind::prolongation) {
      // The sum takes the skip's place.
      workspace_.give_back(tail.output.data);
      tail.output = tail.skip = popped(waiting);
      add_transfer(i, input, tail);
      workspace_.give_back(input.data);
    } else {
      if (layer.residual) tail.skip = previous.output;
      add_propagate(layer, input, tail);
      if (!training || previous.dropped) workspace_.give_back(previous.output.data);
    }
    if (training) saved_.push_back({layer.learns() ? input : Tensor{}, tail});
    previous = tail;
  }
  return previous.output;
}

// From the gradient of this layer's input to those that the layer before needs.
BackwardTail Plan::backward_tail(size_t index, const Tensor& skip) {
  const Layer& earlier = network_.layers[index - 1];
  const ForwardTail& saved = saved_[index - 1].tail;
  const Tensor& input = saved_[index].input;
  BackwardTail tail{.dropout = dropout(index),
                    .skip = skip,
                    .activation = earlier.activation,
                    .slope = saved.slope,
                    .signs = saved.signs,
                    .gated = input ? input : take_hidden(earlier.outputs, earlier.level)};
  if (earlier.activation != Activation::none && !tail.slope && !tail.signs) tail.output = input;
  if (earlier.residual) tail.whole = skip ? skip : take_hidden(earlier.outputs, earlier.level);
  return tail;
}

void Plan::backward(const Tensor& output, const Tensor& parameter_gradient) {
  BackwardTail following{.gated = output};
  std::vector<Tensor> waiting;  // the gradients that prolongations pass to their restrictions' inputs
  for (size_t i = network_.layers.size(); i-- > 0;) {
    const Layer& layer = network_.layers[i];
    const Tensor gradient = following.gated;
    const Tensor skip = layer.kind == LayerKind::restriction ? popped(waiting) : following.whole;
    const BackwardTail tail = i > 0 ? backward_tail(i, skip) : BackwardTail{};
    if (!layer.learns()) {
      add_transfer(i, gradient, tail);
      if (layer.kind == LayerKind::prolongation) waiting.push_back(gradient);
    } else {
      add(Backpropagate{
          .stencil = stencil(layer),
          .input = saved_[i].input,
          .gradient = gradient,
          .weight = weights_ + layer.weight_offset,
          .weight_gradient = parameter_gradient.floats() + layer.weight_offset,
          .bias_gradient = network_.config.bias ? parameter_gradient.floats() + layer.bias_offset() : nullptr,
          .tail = tail});
    }
    if (layer.kind != LayerKind::prolongation) workspace_.give_back(gradient.data);
    if (!tail.whole) workspace_.give_back(skip.data);
    workspace_.give_back(tail.slope.data);
    following = tail;
  }
}

}  // namespace ag
