#include "model/plan.h"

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

Plan::Plan(Runtime& runtime, const Capacity& capacity, const Tensor& weights)
    : runtime_(runtime),
      workspace_(runtime.workspace()),
      network_(runtime.network()),
      capacity_(capacity),
      weights_(weights.floats()) {
  if (capacity[0] > kMostGridVoxels) {
    refuse("a grid of {} voxels is over the limit of {}; lower train.patch, --tile or --shape", capacity[0],
           kMostGridVoxels);
  }
  workspace_.give_back_all();
}

Tensor Plan::take(int channels, Element element, int level) {
  return workspace_.take_tensor(capacity_[level], channels, element);
}

void Plan::take_sample_buffers() {
  input_ = take_hidden(network_.inputs(), 0);
  levels_[0].mask = workspace_.take<uint8_t>(capacity_[0]);
}

Tensor Plan::crop(int target_channels) {
  take_sample_buffers();
  const Tensor target = target_channels > 0 ? take(target_channels) : Tensor{};
  add(Crop{.sample = runtime_.sample(), .input = input_, .target = target, .mask = levels_[0].mask});
  return target;
}

Tensor Plan::resample(int target_channels, bool target_is_labels) {
  take_sample_buffers();
  const Tensor target = take(target_channels);
  add(Resample{runtime_.sample(), grid(), input_, target, target_is_labels, levels_[0].mask});
  return target;
}

void Plan::perturb() {
  const Perturb op{runtime_.sample(), grid(), links(0, 1), input_, take_hidden(input_.channels, 0)};
  add(op);
  workspace_.give_back(input_.data);
  input_ = op.output;
}

const Link* Plan::links(int level, int dilation) {
  const Link*& known = levels_[level].links[dilation];
  if (!known) {
    const Connect op{grid(level), levels_[level].mask, dilation,
                     workspace_.take<Link>(padded_count(capacity_[level]))};
    add(op);
    known = op.links;
  }
  return known;
}

const float* Plan::scale(const Layer& layer, unsigned taps) {
  if (taps == 0) return nullptr;
  const float*& known = levels_[layer.level].scales[{layer.dilation, taps}];
  if (!known) {
    const Weigh op{.grid = grid(layer.level),
                   .links = links(layer.level, layer.dilation),
                   .taps = taps,
                   .square_root = network_.config.norm == Norm::symmetric,
                   .scale = take(1, Element::fp32, layer.level)};
    add(op);
    known = op.scale.floats();
  }
  return known;
}

// Also makes the level's mask.
const float* Plan::share(int level) {
  Level& coarse = levels_[level];
  if (!coarse.share) {
    const Coarsen op{.grid = grid(level),
                     .fine = grid(level - 1),
                     .factor = network_.config.coarsening[level - 1],
                     .fine_mask = levels_[level - 1].mask,
                     .mask = workspace_.take<uint8_t>(capacity_[level]),
                     .share = workspace_.take<float>(capacity_[level - 1])};
    add(op);
    coarse.mask = op.mask;
    coarse.share = op.share;
  }
  return coarse.share;
}

Stencil Plan::stencil(const Layer& layer) {
  Stencil stencil{.grid = grid(layer.level),
                  .links = links(layer.level, layer.dilation),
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

template <class Tail>
void Plan::add_transfer(int from, int to, bool with_shares, const Tensor& input, const Tail& tail) {
  const int coarse = std::max(from, to);
  add(Transfer<Tail>{grid(to), grid(from), network_.config.coarsening[coarse - 1], to > from,
                     with_shares ? share(coarse) : nullptr, input, tail});
}

// All but the skip.
ForwardTail Plan::forward_tail(size_t index, bool training) {
  const Layer& layer = network_.layers[index];
  ForwardTail tail{.activation = layer.activation};
  if (index + 1 == network_.layers.size()) {
    tail.output = take(layer.outputs);
    return tail;
  }
  const Layer& next = network_.layers[index + 1];
  if (training) tail.dropout = dropout(index + 1);
  if (tail.dropout.key) tail.dropped = take_hidden(layer.outputs, layer.level);
  if (!tail.dropped || next.residual) tail.output = take_hidden(layer.outputs, layer.level);
  if (!training || layer.activation == Activation::none || output_tells_slope(layer, next)) return tail;
  if (layer.activation == Activation::relu || layer.activation == Activation::leaky_relu) {
    tail.signs = workspace_.take<uint8_t>(padded_count(capacity_[layer.level]) * pitch_of(layer.outputs));
  } else {
    tail.slope = take_hidden(layer.outputs, layer.level);
  }
  return tail;
}

Tensor Plan::forward(bool training) {
  ForwardTail previous{.output = input_};
  std::vector<Tensor> waiting;  // what restrictions took, for their prolongations
  for (size_t i = 0; i < network_.layers.size(); ++i) {
    const Layer& layer = network_.layers[i];
    const Tensor input = previous.dropped ? previous.dropped : previous.output;
    ForwardTail tail = forward_tail(i, training);
    if (layer.kind == LayerKind::restriction) {
      add_transfer(layer.level - 1, layer.level, true, input, tail);
      waiting.push_back(input);
    } else if (layer.kind == LayerKind::prolongation) {
      // The sum takes the skip's place.
      workspace_.give_back(tail.output.data);
      tail.output = tail.skip = popped(waiting);
      add_transfer(layer.level + 1, layer.level, false, input, tail);
      workspace_.give_back(input.data);
    } else {
      if (layer.residual) tail.skip = previous.output;
      add(Propagate{stencil(layer), input, weights_ + layer.weight_offset, weights_ + layer.bias_offset(),
                    layer.outputs, tail});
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
    if (layer.kind == LayerKind::restriction) {
      add_transfer(layer.level, layer.level - 1, true, gradient, tail);
    } else if (layer.kind == LayerKind::prolongation) {
      add_transfer(layer.level, layer.level + 1, false, gradient, tail);
      waiting.push_back(gradient);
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
