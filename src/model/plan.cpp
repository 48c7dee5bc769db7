#include "model/plan.h"

#include "base/error.h"
#include "kernels/math/taps.h"

namespace ag {
namespace {

// Whether the backward pass needs the activation's slope stored, because the next layer's input does not tell
// it.
bool needs_slope(const Layer& layer, const Layer& next) {
  if (layer.activation == Activation::none) return false;
  if (layer.activation == Activation::gelu || layer.residual) return true;
  // Dropout keeps a rectifier's sign wherever a gradient passes, unless a skip carries one around it.
  return next.dropout > 0 && (layer.activation == Activation::tanh || next.residual);
}

}  // namespace

Plan::Plan(Runtime& runtime, int64_t capacity, const Tensor& weights)
    : runtime_(runtime), network_(runtime.network()), capacity_(capacity), weights_(weights.floats()) {
  if (capacity > kMostGridVoxels)
    refuse("a grid of {} voxels is over the limit of {}; lower train.patch, --tile or --shape", capacity,
           kMostGridVoxels);
  runtime.workspace().give_back_all();
}

Tensor Plan::take(int channels, Element element) {
  return runtime_.workspace().take_tensor(capacity_, channels, element);
}

Tensor Plan::crop(int target_channels) {
  input_ = take(network_.inputs(), runtime_.element());
  mask_ = runtime_.workspace().take<uint8_t>(capacity_);
  const Tensor target = target_channels > 0 ? take(target_channels) : Tensor{};
  add(Crop{.sample = runtime_.sample(), .input = input_, .target = target, .mask = mask_});
  return target;
}

const Link* Plan::links(int dilation) {
  if (!links_.contains(dilation)) {
    auto* links = runtime_.workspace().take<Link>(padded_count(capacity_));
    add(Connect{.grid = grid(), .mask = mask_, .dilation = dilation, .links = links});
    links_[dilation] = links;
  }
  return links_[dilation];
}

const float* Plan::scale(int dilation, unsigned taps) {
  if (taps == 0) return nullptr;
  const float*& plane = scales_[{dilation, taps}];
  if (!plane) {
    const Weigh weigh{.grid = grid(),
                      .links = links(dilation),
                      .taps = taps,
                      .square_root = network_.config.norm == Norm::symmetric,
                      .scale = take(1)};
    add(weigh);
    plane = weigh.scale.floats();
  }
  return plane;
}

Stencil Plan::stencil(const Layer& layer) {
  Stencil stencil{.grid = grid(),
                  .links = links(layer.dilation),
                  .dilation = layer.dilation,
                  .matrices = layer.matrices,
                  .matrix = layer.matrix};
  for (int tap = 0; tap < kTaps; tap += 2) {
    stencil.here[math::axis_of(tap)] = scale(layer.dilation, network_.counted_taps(layer, tap));
  }
  if (network_.config.norm == Norm::symmetric) stencil.there = stencil.here;
  return stencil;
}

Dropout Plan::dropout(size_t layer) const {
  const float rate = network_.layers[layer].dropout;
  return rate > 0 ? Dropout{&runtime_.sample()->random_key, static_cast<uint32_t>(layer), rate} : Dropout{};
}

Tensor Plan::forward(bool training) {
  const std::vector<Layer>& layers = network_.layers;
  Workspace& workspace = runtime_.workspace();
  ForwardTail previous{.output = input_};
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    Propagate op{
        .stencil = stencil(layer),
        .input = previous.dropped ? previous.dropped : previous.output,
        .weight = weights_ + layer.weight_offset,
        .bias = weights_ + layer.bias_offset(),
        .outputs = layer.outputs,
        .tail = {.activation = layer.activation, .skip = layer.residual ? previous.output : Tensor{}}};
    if (i + 1 == layers.size()) {
      op.tail.output = take(layer.outputs);
    } else {
      const Layer& next = layers[i + 1];
      if (training) op.tail.dropout = dropout(i + 1);
      if (op.tail.dropout.key) op.tail.dropped = take(layer.outputs, runtime_.element());
      if (!op.tail.dropped || next.residual) op.tail.output = take(layer.outputs, runtime_.element());
      if (training && needs_slope(layer, next)) op.tail.slope = take(layer.outputs, runtime_.element());
    }
    add(op);
    if (training) saved_.push_back({op.input, op.tail.slope});
    if (!training || previous.dropped) workspace.give_back(previous.output);
    previous = op.tail;
  }
  return previous.output;
}

void Plan::backward(const Tensor& output, const Tensor& parameter_gradient) {
  const std::vector<Layer>& layers = network_.layers;
  Workspace& workspace = runtime_.workspace();
  BackwardTail following{.gated = output};
  for (size_t i = layers.size(); i-- > 0;) {
    const Layer& layer = layers[i];
    Backpropagate op{
        .stencil = stencil(layer),
        .input = saved_[i].input,
        .gradient = following.gated,
        .weight = weights_ + layer.weight_offset,
        .weight_gradient = parameter_gradient.floats() + layer.weight_offset,
        .bias_gradient = network_.config.bias ? parameter_gradient.floats() + layer.bias_offset() : nullptr};
    if (i > 0) {
      const Layer& earlier = layers[i - 1];
      const Tensor& slope = saved_[i - 1].slope;
      op.tail = {.dropout = dropout(i),
                 .skip = following.whole,
                 .activation = earlier.activation,
                 .saved_is_slope = static_cast<bool>(slope),
                 .gated = op.input};
      if (earlier.activation != Activation::none) op.tail.saved = slope ? slope : op.input;
      if (earlier.residual)
        op.tail.whole = op.tail.skip ? op.tail.skip : take(layer.inputs, runtime_.element());
      if (!earlier.residual) workspace.give_back(op.tail.skip);
      workspace.give_back(slope);
    }
    add(op);
    workspace.give_back(op.gradient);
    following = op.tail;
  }
}

}  // namespace ag
