#include "eager/executor.h"

#include <fmt/ranges.h>

#include <stdexcept>

#include "base/error.h"
#include "base/text.h"
#include "graph/nodes/convolve.h"
#include "kernels/math/strided.h"

namespace ag::eager {
namespace {

constexpr uintptr_t kTensorAlignment = 64;

int64_t voxels_of(const LayerCall& call) {
  int64_t voxels = 1;
  for (const int64_t length : {call.samples, call.extent[0], call.extent[1], call.extent[2]}) {
    if (length < 1 || length > kMostGridVoxels / voxels) {
      refuse("the batch has {} of {} voxels; expected 1 to {} voxels in all",
             count_of(call.samples, "sample"), fmt::join(call.extent, "x"), kMostGridVoxels);
    }
    voxels *= length;
  }
  return voxels;
}

Grid grid_of(const GridConv& conv, const LayerCall& call) {
  const auto planes = static_cast<int>(voxels_of(call) / call.extent[1] / call.extent[2]);
  const Extent extent{planes, static_cast<int>(call.extent[1]), static_cast<int>(call.extent[2])};
  return {.extent = extent,
          .periodic = conv.periodic,
          .masked = call.mask != nullptr,
          .counted = {.extent = extent},
          .batch = static_cast<int>(call.samples)};
}

// One call. It serves a node's forward rule as the compiler does, but runs each operation as it is emitted.
class Pass final : private Lowering {
 public:
  Pass(Backend& backend, GeometryCache& cache, const GridConv& conv, const LayerCall& call,
       const Allocator& allocate)
      : backend_(backend),
        conv_(conv),
        call_(call),
        allocate_(allocate),
        grid_(grid_of(conv, call)),
        element_(backend.computes_in(call.element) ? call.element : Element::fp32),
        // A GPU's caller may capture this call and replay it at any time, with another mask.
        geometry_(backend.shares_host_memory() ? cache.of(grid_, call.mask) : own_geometry_),
        device_grid_(copy_of(std::span<const Grid>(&grid_, 1))) {}

  void forward(const ForwardCall& call) {
    const Layer& layer = conv_.layer;
    inputs_ = {tensor_of(call.input)};
    bias_ = call.bias;
    const Tensor output = result_for(call.output, layer.outputs);
    const Tensor slope = call.slope ? result_for(call.slope, layer.outputs) : Tensor{};
    epilogue_ = ForwardEpilogue{.activation = conv_.activation, .slope = slope, .output = output};
    // Multiplying first needs a table, whose upload would make a GPU's caller wait.
    const bool has_choice = layer.narrows() && backend_.shares_host_memory();
    nodes::Convolve(layer, conv_.dilation, has_choice ? faster_order(layer) : Order::gather).forward(*this);
    emit(Blank{device_grid_, call.mask, output});
    deliver(output, call.output);
    deliver(slope, call.slope);
  }

  void backward(const BackwardCall& call) {
    inputs_ = {gradient_before_activation(call), tensor_of(call.input)};
    weight_gradient_ = call.weight_gradient;
    bias_gradient_ = call.bias_gradient;
    // A voxel outside the mask or in the padding has no taps, so its gradient is zero already.
    const Tensor result =
        call.input_gradient ? result_for(call.input_gradient, conv_.layer.inputs) : Tensor{};
    epilogue_ = BackwardEpilogue{.gated = result};
    nodes::ConvolveBackward(conv_.layer, conv_.dilation).forward(*this);
    deliver(result, call.input_gradient);
  }

 private:
  void* hold(Buffer buffer) { return held_.emplace_back(std::move(buffer)).get(); }

  template <class T>
  const T* copy_of(std::span<const T> values) {
    void* copy = hold(allocate_(values.size_bytes()));
    backend_.upload(copy, values.data(), values.size_bytes());
    return static_cast<const T*>(copy);
  }

  std::optional<Tensor> in_place(const Operand& operand) const {
    const StridedArray& array = operand.array;
    const int pitch = pitch_of(array.channels);
    const bool needs_no_padding = array.channels == pitch && grid_.voxels() == grid_.padded_voxels();
    const bool fits = array.element == element_ && math::has_tensor_strides(array, grid_) &&
                      std::bit_cast<uintptr_t>(array.data) % kTensorAlignment == 0 &&
                      (operand.is_padded || (needs_no_padding && !grid_.masked));
    if (!fits) return {};
    return Tensor{const_cast<void*>(array.data), array.channels, pitch, element_};  // NOLINT: it is only read
  }

  Tensor imported(const Operand& operand, BackwardEpilogue epilogue) {
    StridedArray source = operand.array;
    epilogue.gated = temporary(source.channels);
    // With its padding channels it is dense, and so quicker to read.
    if (operand.is_padded && math::has_tensor_strides(source, grid_)) {
      source.channels = epilogue.gated.pitch;
      source.channel_stride = 1;
    }
    emit(Import{device_grid_, call_.mask, source, epilogue});
    return epilogue.gated;
  }

  Tensor tensor_of(const Operand& operand) {
    const std::optional<Tensor> tensor = in_place(operand);
    return tensor ? *tensor : imported(operand, {});
  }

  Tensor gradient_before_activation(const BackwardCall& call) {
    BackwardEpilogue epilogue{.activation = conv_.activation};
    if (conv_.activation != Activation::none) {
      (conv_.needs_slope() ? epilogue.slope : epilogue.output) = tensor_of(call.saved);
    } else if (!grid_.masked) {
      return tensor_of(call.gradient);
    }
    return imported(call.gradient, epilogue);
  }

  // The caller's memory, unless the back end cannot compute in the caller's precision.
  Tensor result_for(void* memory, int channels) {
    return element_ == call_.element ? Tensor{memory, channels, pitch_of(channels), element_}
                                     : temporary(channels);
  }

  void deliver(const Tensor& result, void* memory) {
    if (result.data == memory) return;
    const int64_t row = int64_t{result.pitch} * grid_.extent[2];
    const int64_t plane = row * grid_.extent[1];
    const StridedArray source{
        result.data, result.element, result.pitch, plane * grid_.length(0), 1, {plane, row, result.pitch}};
    emit(Import{
        device_grid_, nullptr, source, {.gated = {memory, result.channels, result.pitch, call_.element}}});
  }

  // An array with a T for each voxel, which the operation fill(array) computes.
  template <class T, class Fill>
  const T* geometry(int dilation, unsigned taps, bool square_root, const Fill& fill) {
    Buffer& known = geometry_[{dilation, taps, square_root}];
    if (!known) {
      Buffer made = allocate_(sizeof(T) * grid_.padded_voxels());
      emit(fill(static_cast<T*>(made.get())));
      known = std::move(made);
    }
    return static_cast<const T*>(known.get());
  }

  const Link* links(int dilation) override {
    return geometry<Link>(dilation, 0, false, [&](Link* made) {
      return Connect{device_grid_, call_.mask, dilation, made};
    });
  }

  const float* degree_scale(int dilation, unsigned taps, bool square_root) override {
    return geometry<float>(dilation, taps, square_root, [&](float* made) {
      return DegreeScale{device_grid_, links(dilation), taps, square_root, {made, 1, 1}};
    });
  }

  // The rules expect the bias to follow the weights, but here it is an array of its own.
  void emit(const Operation& given) override {
    Operation operation = given;
    auto* layer = std::get_if<LayerOperation>(&operation);
    if (auto* op = std::get_if<Propagate>(layer); op && op->bias) op->bias = bias_;
    if (auto* op = std::get_if<Backpropagate>(layer)) op->bias_gradient = bias_gradient_;
    backend_.run_once(operation, allocate_);
  }

  Tensor temporary(int channels) override {
    Tensor made{.channels = channels, .pitch = pitch_of(channels), .element = element_};
    made.data = hold(allocate_(made.voxel_bytes() * grid_.padded_voxels()));
    return made;
  }

  AnyEpilogue& epilogue() override { return epilogue_; }
  Tensor input(int index) override { return inputs_.at(index); }
  const Grid* grid() override { return device_grid_; }
  const Grid* input_grid() override { return device_grid_; }
  std::optional<Extent> needed() override { return {}; }
  const float* parameters() override { return call_.weight; }
  float* parameter_gradient(const Layer& /*layer*/) override { return weight_gradient_; }
  const float* constant(std::span<const float> values) override { return copy_of(values); }

  [[noreturn]] static void not_for_a_layer() {
    throw std::logic_error("a convolution does not ask for this");
  }
  const float* shares() override { not_for_a_layer(); }
  Tensor side_input() override { not_for_a_layer(); }
  SavedSlope saved_slope() override { not_for_a_layer(); }
  const uint64_t* random_key() override { not_for_a_layer(); }

  Backend& backend_;
  const GridConv& conv_;
  const LayerCall& call_;
  const Allocator& allocate_;
  std::vector<Buffer> held_;
  Grid grid_;
  Element element_;  // of the products
  GridGeometry own_geometry_;
  GridGeometry& geometry_;
  const Grid* device_grid_;

  std::vector<Tensor> inputs_;
  AnyEpilogue epilogue_;
  const float* bias_ = nullptr;
  float* weight_gradient_ = nullptr;
  float* bias_gradient_ = nullptr;
};

}  // namespace

size_t LayerCall::result_bytes(int channels) const {
  return Tensor{.pitch = pitch_of(channels), .element = element}.voxel_bytes() *
         padded_count(voxels_of(*this));
}

void Executor::forward(const GridConv& conv, const ForwardCall& call, const Allocator& allocate) {
  Pass(*backend_, geometry_, conv, call, allocate).forward(call);
}

void Executor::backward(const GridConv& conv, const BackwardCall& call, const Allocator& allocate) {
  Pass(*backend_, geometry_, conv, call, allocate).backward(call);
}

}  // namespace ag::eager
