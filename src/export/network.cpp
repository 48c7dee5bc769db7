// Each node of a model's graph as standard operators. Tensors are channels first, and whatever they hold
// outside the mask is finite and has no effect.
#include "export/network.h"

#include <fmt/format.h>

#include <numbers>
#include <stdexcept>

#include "graph/description.h"
#include "kernels/math/taps.h"

namespace ag::exported {
namespace {

constexpr int kFirstGridAxis = 2;
constexpr int kNoAxis = 3;  // that of the self tap
constexpr int kToTheEnd = INT32_MAX;

// The taps that one convolution computes: those along an axis, and perhaps the self tap between them.
struct Line {
  int axis;
  std::vector<int> taps;  // in the order of the kernel, with kUnusedTap for a zero
};

// Three convolutions of 3 taps do a third of the work of one of 3x3x3.
std::vector<Line> lines_of(unsigned taps) {
  const auto has = [&](int tap) { return (taps & math::present_bit(tap)) != 0; };
  std::vector<Line> lines;
  for (int axis = 0; axis < 3; ++axis) {
    const int middle = lines.empty() && has(kSelfTap) ? kSelfTap : kUnusedTap;
    if (has(2 * axis)) lines.push_back({axis, {2 * axis, middle, 2 * axis + 1}});
  }
  if (lines.empty()) lines.push_back({kNoAxis, {kSelfTap}});
  return lines;
}

Integers kernel_shape(const Line& line, int outputs, int inputs) {
  Integers shape{outputs, inputs, 1, 1, 1};
  if (line.axis != kNoAxis) shape[kFirstGridAxis + line.axis] = 3;
  return shape;
}

Value activated(Activation function, const Value& x) {
  switch (function) {
    case Activation::none: break;
    case Activation::relu: return each("Relu", x);
    case Activation::leaky_relu: return each("LeakyRelu", x);  // whose slope is ours by default
    case Activation::tanh: return each("Tanh", x);
    case Activation::gelu: return x * (each("Erf", x / std::numbers::sqrt2) + 1) * 0.5;
  }
  return x;
}

class NetworkWriter {
 public:
  NetworkWriter(const Network& network, std::span<const float> parameters, const Value& exists)
      : builder_(*exists.builder),
        graph_(network.graph()),
        periodic_(network.config().periodic()),
        parameters_(parameters),
        exists_{exists} {}

  Value apply(const Value& input) {
    for (const DescribedNode& node : describe_nodes(graph_))
      tensors_.push_back(node.inputs.empty() ? input : compute(node));
    return tensors_[graph_.outputs.front()];
  }

 private:
  Value compute(const DescribedNode& node) {
    const Value& x = tensors_[node.inputs.front()];
    const std::string& operation = node.operation;
    if (operation == "convolve") return convolve(node.layer.value(), node.dilation, x, node.level);
    if (operation == "activate") return activated(node.activation, x);
    if (operation == "add") return x + tensors_[node.inputs.back()];
    if (operation == "dropout") return x;
    if (operation == "restrict") return average(x, node.level);
    if (operation == "prolong") return prolong(x, node.level);
    if (operation == "fold") return fold(x, node.level);
    if (operation == "unfold") return unfold(x, node.level, node.channels);
    throw std::logic_error(operation + " has no form in ONNX");
  }

  // From the finer level to this one.
  Integers factor(int level) const {
    Integers factors(3);
    for (int axis = 0; axis < 3; ++axis)
      factors[axis] = graph_.cells[level][axis] / graph_.cells[level - 1][axis];
    return factors;
  }

  // The mean of each cell of this level, with zeros for what lies past the edge.
  Value pooled(const Value& fine, int level) {
    const Integers cell = factor(level);
    return builder_.add("AveragePool", {fine}, Type::float32,
                        {{"kernel_shape", cell},
                         {"strides", cell},
                         {"pads", Integers{0, 0, 0, cell[0] - 1, cell[1] - 1, cell[2] - 1}},
                         {"count_include_pad", 1}});
  }

  Value exists(int level) {
    while (std::ssize(exists_) <= level)
      exists_.push_back(cast(pooled(exists_.back(), static_cast<int>(exists_.size())) > 0, Type::float32));
    return exists_[level];
  }

  Value average(const Value& fine, int level) {
    constexpr double kLeastShare = 1.0 / 8;
    return pooled(fine * exists(level - 1), level) / max(pooled(exists(level - 1), level), kLeastShare);
  }

  // The last cell along an axis may reach past the edge.
  Value cropped(const Value& x, int level) {
    return builder_.add(
        "Slice",
        {x, builder_.integers({0, 0, 0}), slice(shape_of(exists(level)), kFirstGridAxis, kToTheEnd),
         builder_.integers({2, 3, 4})},
        Type::float32);
  }

  Value prolong(const Value& coarse, int level) {
    std::vector<float> scales{1, 1};
    for (const int64_t each : factor(level + 1)) scales.push_back(static_cast<float>(each));
    return cropped(builder_.add("Resize", {coarse, Value(), builder_.floats(scales, {5})}, Type::float32,
                                {{"mode", "nearest"},
                                 {"coordinate_transformation_mode", "asymmetric"},
                                 {"nearest_mode", "floor"}}),
                   level);
  }

  Value fold(const Value& fine, int level) {
    const Integers cell = factor(level);
    const Value pads = builder_.integers({0, 0, 0, 0, 0, 0, 0, cell[0] - 1, cell[1] - 1, cell[2] - 1});
    const Value padded = builder_.add("Pad", {fine * exists(level - 1), pads}, Type::float32);
    const Value extent = slice(shape_of(fine), kFirstGridAxis, kToTheEnd);
    Values children;
    for (int64_t i = 0; i < cell[0] * cell[1] * cell[2]; ++i) {
      const Value first = builder_.integers({i / cell[2] / cell[1], i / cell[2] % cell[1], i % cell[2]});
      children.push_back(builder_.add(
          "Slice", {padded, first, first + extent, builder_.integers({2, 3, 4}), builder_.integers(cell)},
          Type::float32));
    }
    return builder_.add("Concat", children, Type::float32, {{"axis", 1}});
  }

  Value unfold(const Value& coarse, int level, int channels) {
    const Value cell = builder_.integers(factor(level + 1));
    const Value extent = slice(shape_of(coarse), kFirstGridAxis, kToTheEnd);
    const Value apart = reshape(coarse, join({-1, cell, channels, extent}));
    const Value interleaved =
        builder_.add("Transpose", {apart}, Type::float32, {{"perm", Integers{0, 4, 5, 1, 6, 2, 7, 3}}});
    return cropped(reshape(interleaved, join({-1, channels, extent * cell})), level);
  }

  // With a halo from the other end. An axis of length 1 has no taps, so its halo is zero.
  Value wrapped(const Value& x, int axis, int halo) {
    const Value count = length(x, axis);
    const Value steps = indices_below(builder_.as(halo, Type::int64));
    const auto side = [&](const Value& indices) {
      return gather(x, indices % count, axis) * cast(count > 1, Type::float32);
    };
    return builder_.add("Concat", {side(steps - halo), x, side(steps)}, Type::float32, {{"axis", axis}});
  }

  // `inputs` are the tensor, the kernel and perhaps a bias.
  Value convolve_line(const Line& line, int dilation, Values inputs) {
    Integers dilations{1, 1, 1};
    Integers pads(6);
    if (line.axis != kNoAxis) {
      dilations[line.axis] = dilation;
      if (periodic_[line.axis]) {
        inputs[0] = wrapped(inputs[0], kFirstGridAxis + line.axis, dilation);
      } else {
        pads[line.axis] = pads[3 + line.axis] = dilation;
      }
    }
    const Integers shape = kernel_shape(line, 1, 1);
    return builder_.add("Conv", inputs, Type::float32,
                        {{"kernel_shape", Integers(shape.begin() + kFirstGridAxis, shape.end())},
                         {"dilations", dilations},
                         {"pads", pads}});
  }

  // 1 over the number of these taps that each voxel has, or over its root.
  Value degree_scale(int level, int dilation, unsigned taps, bool square_root) {
    Value& scale = degree_scales_[{level, dilation, taps, square_root}];
    if (scale.builder) return scale;
    Value degree;
    for (const Line& line : lines_of(taps)) {
      std::vector<float> ones;
      for (const int tap : line.taps) ones.push_back(tap == kUnusedTap ? 0 : 1);
      const Value part =
          convolve_line(line, dilation, {exists(level), builder_.floats(ones, kernel_shape(line, 1, 1))});
      degree = degree.builder ? degree + part : part;
    }
    degree = max(degree, 1);
    return scale = exists(level) / (square_root ? each("Sqrt", degree) : degree);
  }

  Value kernel_of(int number, const Line& line) {
    const Layer& layer = graph_.layers[number];
    std::vector<float> kernel;
    for (int out = 0; out < layer.outputs; ++out) {
      for (int in = 0; in < layer.inputs; ++in) {
        for (const int tap : line.taps) {
          kernel.push_back(
              tap == kUnusedTap
                  ? 0
                  : parameters_[layer.weight_offset +
                                (int64_t{layer.matrix[tap]} * layer.inputs + in) * layer.outputs + out]);
        }
      }
    }
    return builder_.floats(
        kernel, kernel_shape(line, layer.outputs, layer.inputs),
        fmt::format("layers.{}.{}", number, std::array{"z", "y", "x", "self"}.at(line.axis)));
  }

  Value convolve(int number, int dilation, const Value& x, int level) {
    const Layer& layer = graph_.layers[number];
    std::map<unsigned, unsigned> taps_by_degree;
    for (int tap = 0; tap < kTaps; ++tap) {
      if (layer.matrix[tap] != kUnusedTap) taps_by_degree[layer.degree_taps[tap]] |= math::present_bit(tap);
    }
    const std::span<const float> bias = parameters_.subspan(layer.bias_offset(), layer.outputs);
    const std::string bias_name = fmt::format("layers.{}.bias", number);
    Value total;
    for (const auto& [degree, taps] : taps_by_degree) {
      const Value scale = degree == 0 ? Value() : degree_scale(level, dilation, degree, layer.symmetric);
      const Value source = taps == math::present_bit(kSelfTap) ? x
                           : degree != 0 && layer.symmetric    ? x * scale
                                                               : x * exists(level);
      Value part;
      for (const Line& line : lines_of(taps)) {
        Values inputs{source, kernel_of(number, line)};
        if (degree == 0 && !part.builder) inputs.push_back(builder_.floats(bias, {layer.outputs}, bias_name));
        const Value term = convolve_line(line, dilation, inputs);
        part = part.builder ? part + term : term;
      }
      if (degree != 0) part = part * scale;
      total = total.builder ? total + part : part;
    }
    if (taps_by_degree.contains(0)) return total;
    return total + builder_.floats(bias, {layer.outputs, 1, 1, 1}, bias_name);
  }

  Builder& builder_;
  const Graph& graph_;
  std::array<bool, 3> periodic_;
  std::span<const float> parameters_;
  Values exists_;   // of each level so far
  Values tensors_;  // of each node so far
  std::map<std::tuple<int, int, unsigned, bool>, Value> degree_scales_;
};

}  // namespace

Value apply_network(const Network& network, std::span<const float> parameters, const Value& input,
                    const Value& exists) {
  return NetworkWriter(network, parameters, exists).apply(input);
}

}  // namespace ag::exported
