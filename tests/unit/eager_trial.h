// One random call of a layer in each direction, and the same in the reference.
#pragma once

#include "config/names.h"
#include "eager/executor.h"
#include "kernels/cpu/bfloat.h"
#include "selftest/guarded_backend.h"
#include "selftest/reference_tape.h"
#include "selftest/trial.h"
#include "support.h"

namespace ag::test {

enum class ArrayLayout { planes, channels_last, every_other, padded };

struct EagerCase {
  ModelConfig model;  // with one dilation
  std::string axes = "zyx";
  int inputs = 1;
  int outputs = 1;
  int samples = 1;
  Extent extent{};
  bool masked = false;
  bool has_bias = true;
  bool wants_input_gradient = true;
  Element element = Element::fp32;
  Element input_element = Element::fp32;
  ArrayLayout input_layout = ArrayLayout::planes;
  ArrayLayout gradient_layout = ArrayLayout::planes;
};

class EagerTrial {
 public:
  using Values = reference::Values;

  EagerTrial(EagerCase tried, selftest::GuardedBackend& memory, Random& random)
      : case_(std::move(tried)), memory_(memory), conv_(options()) {
    const auto draw = [&](int64_t count, double deviation) {
      Values values(count);
      for (double& value : values)
        value = static_cast<float>(cpu::Bfloat(static_cast<float>(deviation * random.normal())));
      return values;
    };
    for (int64_t v = 0; v < voxels(); ++v) mask_.push_back(!case_.masked || random.chance(0.8) ? 1 : 0);
    input_ = draw(voxels() * case_.inputs, 1);
    gradient_ = draw(voxels() * case_.outputs, 1);
    parameters_ = draw(conv_.layer.weight_count(), conv_.layer.he_deviation(Activation::none));
    const std::vector<float> weight(parameters_.begin(), parameters_.end());
    const Values bias = draw(case_.outputs, case_.has_bias ? 1 : 0);
    parameters_.insert(parameters_.end(), bias.begin(), bias.end());

    const eager::LayerCall call{case_.samples,
                                {case_.extent[0], case_.extent[1], case_.extent[2]},
                                case_.element,
                                case_.masked ? memory.copy_of(mask_) : nullptr,
                                stored(input_, case_.inputs, case_.input_element, case_.input_layout),
                                memory.copy_of(weight)};
    const auto result = [&](int channels) { return memory.allocate(call.result_bytes(channels)).get(); };
    const auto floats = [&](size_t count) { return static_cast<float*>(memory.allocate(4 * count).get()); };
    forward_ = {call, case_.has_bias ? memory.copy_of(std::vector<float>(bias.begin(), bias.end())) : nullptr,
                result(case_.outputs), conv_.needs_slope() ? result(case_.outputs) : nullptr};
    StridedArray saved = strided(case_.outputs, case_.element, ArrayLayout::padded);
    saved.data = conv_.needs_slope() ? forward_.slope : forward_.output;
    backward_ = {call,
                 stored(gradient_, case_.outputs, case_.element, case_.gradient_layout),
                 {saved, true},
                 floats(weight.size()),
                 case_.has_bias ? floats(bias.size()) : nullptr,
                 case_.wants_input_gradient ? result(case_.inputs) : nullptr};
  }

  void run(eager::Executor& executor, const Allocator& allocate) const {
    executor.forward(conv_, forward_, allocate);
    executor.backward(conv_, backward_, allocate);
  }

  // How the run differs from the reference; empty if it does not.
  std::string difference() const {
    for (const auto& [place, bytes] : given_) {
      if (downloaded<uint8_t>(place, bytes.size()) != bytes) return "an operand was overwritten";
    }
    selftest::Results actual{{"output", read(forward_.output, case_.outputs)},
                             {"weight", read_floats(backward_.weight_gradient, conv_.layer.weight_count())}};
    if (case_.has_bias) actual["bias"] = read_floats(backward_.bias_gradient, case_.outputs);
    if (case_.wants_input_gradient) actual["input"] = read(backward_.input_gradient, case_.inputs);
    return selftest::compare(actual, expected(actual["output"]), case_.element);
  }

 private:
  eager::GridConvOptions options() const {
    const ModelConfig& model = case_.model;
    return {case_.inputs,
            case_.outputs,
            name_of(model.weights),
            name_of(model.self),
            name_of(model.norm),
            {name_of(model.boundary[0]), name_of(model.boundary[1]), name_of(model.boundary[2])},
            model.dilation[0],
            name_of(model.activation),
            case_.axes};
  }

  int64_t voxels() const { return case_.samples * voxel_count(case_.extent); }

  StridedArray strided(int channels, Element element, ArrayLayout layout) const {
    const auto [planes, rows, length] = case_.extent;
    const int64_t sample = voxel_count(case_.extent);
    if (layout == ArrayLayout::planes)
      return {nullptr, element, channels, sample * channels, sample, {int64_t{rows} * length, length, 1}};
    const int64_t gap = layout == ArrayLayout::every_other ? 2 : 1;
    const int64_t step = layout == ArrayLayout::padded ? pitch_of(channels) : gap * channels;
    return {nullptr, element, channels, sample * step, gap, {step * rows * length, step * length, step}};
  }

  // Whatever the layer may not read is NaN.
  eager::Operand stored(const Values& values, int channels, Element element, ArrayLayout layout) {
    StridedArray array = strided(channels, element, layout);
    const bool is_padded = layout == ArrayLayout::padded;
    std::vector<float> floats(
        is_padded ? padded_count(voxels()) * pitch_of(channels) : case_.samples * array.sample_stride,
        is_padded ? 0 : NAN);
    const int64_t sample = voxel_count(case_.extent);
    for (int64_t v = 0; v < voxels(); ++v) {
      const int64_t first = v / sample * array.sample_stride + v % sample * array.strides[2];
      for (int c = 0; c < channels && (mask_[v] != 0 || is_padded); ++c)
        floats[first + c * array.channel_stride] = static_cast<float>(values[v * channels + c]);
    }
    std::vector<uint8_t> bytes;
    for (const float value : floats) {
      const auto all = std::bit_cast<std::array<uint8_t, 4>>(value);
      bytes.insert(bytes.end(), all.begin() + (element == Element::bf16 ? 2 : 0), all.end());
    }
    array.data = memory_.copy_of(bytes);
    given_.emplace_back(array.data, bytes);
    return {array, is_padded};
  }

  template <class T>
  std::vector<T> downloaded(const void* place, size_t count) const {
    std::vector<T> values(count);
    memory_.download(values.data(), place, count * sizeof(T));
    return values;
  }

  Values read_floats(const void* place, size_t count) const {
    const std::vector<float> floats = downloaded<float>(place, count);
    return {floats.begin(), floats.end()};
  }

  // With its padding.
  Values read(const void* tensor, int channels) const {
    const size_t count = padded_count(voxels()) * pitch_of(channels);
    if (case_.element == Element::fp32) return read_floats(tensor, count);
    Values values;
    for (const cpu::Bfloat value : downloaded<cpu::Bfloat>(tensor, count))
      values.push_back(static_cast<float>(value));
    return values;
  }

  Values padded(const Values& values, int channels) const {
    Values tensor(padded_count(voxels()) * pitch_of(channels));
    for (int64_t v = 0; v < voxels(); ++v)
      std::copy_n(&values[v * channels], mask_[v] != 0 ? channels : 0, &tensor[v * pitch_of(channels)]);
    return tensor;
  }

  // Rounding decides the side of a rectifier's kink, so that is taken from the run's own output.
  selftest::Results expected(const Values& own_output) const {
    std::vector<reference::Edge> edges;
    const auto sample = static_cast<size_t>(voxel_count(case_.extent));
    for (size_t first = 0; first < mask_.size(); first += sample) {
      const reference::Domain domain{case_.extent, std::vector<bool>(&mask_[first], &mask_[first] + sample)};
      for (const reference::Edge& edge : reference::edges_of(case_.model, domain, conv_.dilation, case_.axes))
        edges.push_back({first + edge.from, first + edge.to, edge.matrix, edge.coefficient});
    }
    reference::Tape tape;
    reference::Variable& input = tape.constant(input_, case_.inputs);
    reference::Variable& parameters = tape.constant(parameters_, 1);
    const int64_t weights = conv_.layer.weight_count();
    const Activation kind = case_.model.activation;
    const size_t outputs = case_.outputs;
    reference::Variable& output = tape.map(
        tape.convolve(input, edges, voxels(), parameters, 0, weights, outputs), [&](double x, size_t i) {
          const bool has_kink = kind == Activation::relu || kind == Activation::leaky_relu;
          const double own = own_output[i / outputs * pitch_of(case_.outputs) + i % outputs];
          return std::pair(reference::activate(kind, x).first,
                           reference::activate(kind, has_kink ? own : x).second);
        });
    for (size_t i = 0; i < gradient_.size(); ++i) output.gradient[i] = mask_[i / outputs] * gradient_[i];
    tape.rewind();
    const auto bias = parameters.gradient.begin() + weights;
    return {{"output", padded(output.value, case_.outputs)},
            {"input", padded(input.gradient, case_.inputs)},
            {"weight", Values(parameters.gradient.begin(), bias)},
            {"bias", Values(bias, parameters.gradient.end())}};
  }

  EagerCase case_;
  selftest::GuardedBackend& memory_;
  eager::GridConv conv_;
  std::vector<uint8_t> mask_;
  Values input_;
  Values gradient_;
  Values parameters_;
  std::vector<std::pair<const void*, std::vector<uint8_t>>> given_;
  eager::ForwardCall forward_;
  eager::BackwardCall backward_;
};

// An executor whose memory starts as NaN and lies between guards.
struct GuardedExecutor {
  explicit GuardedExecutor(Backend& backend)
      : executor(std::make_unique<selftest::GuardedBackend>(backend)) {}

  selftest::GuardedBackend& memory() const {
    return static_cast<selftest::GuardedBackend&>(executor.backend());
  }

  eager::Executor executor;
};

}  // namespace ag::test
