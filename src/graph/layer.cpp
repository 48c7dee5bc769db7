#include "graph/layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "kernels/math/taps.h"

namespace ag {
namespace {

unsigned degree_taps_of(const ModelConfig& model, const Layer& layer, int tap) {
  const auto normalised = [&](int other) {
    return other == kSelfTap ? model.self == SelfTerm::loop : layer.matrix[other] != kUnusedTap;
  };
  if (model.norm == Norm::none || !normalised(tap)) return 0;
  unsigned taps = 0;
  for (int other = 0; other < kTaps; ++other) {
    const bool related = model.norm != Norm::relation || layer.matrix[other] == layer.matrix[tap];
    if (normalised(other) && related) taps |= math::present_bit(other);
  }
  return std::popcount(taps) > 1 ? taps : 0;
}

}  // namespace

Layer Layer::stencil(const ModelConfig& model, int inputs, int outputs, std::string_view axes) {
  const int taps_per_matrix = model.weights == Weights::shared ? 6 : model.weights == Weights::axis ? 2 : 1;
  Layer layer{.inputs = inputs,
              .outputs = outputs,
              .symmetric = model.norm == Norm::symmetric,
              .has_bias = model.bias};
  for (int tap = 0, used = 0; tap < kSelfTap; ++tap) {
    const bool is_used = axes.find("zyx"[math::axis_of(tap)]) != std::string_view::npos;
    layer.matrix[tap] = is_used ? used++ / taps_per_matrix : kUnusedTap;
    layer.matrices = std::max(layer.matrices, layer.matrix[tap] + 1);
  }
  const bool self_shares = model.self == SelfTerm::loop && model.weights == Weights::shared;
  layer.matrix[kSelfTap] = model.self == SelfTerm::none ? kUnusedTap : self_shares ? 0 : layer.matrices++;
  for (int tap = 0; tap < kTaps; ++tap) layer.degree_taps[tap] = degree_taps_of(model, layer, tap);
  return layer;
}

Layer Layer::pointwise(const ModelConfig& model, int inputs, int outputs) {
  Layer layer{.inputs = inputs, .outputs = outputs, .matrices = 1, .has_bias = model.bias};
  layer.matrix.fill(kUnusedTap);
  layer.matrix[kSelfTap] = 0;
  return layer;
}

int Layer::taps() const { return kTaps - static_cast<int>(std::ranges::count(matrix, kUnusedTap)); }

std::string Layer::axes() const {
  std::string letters;
  for (int axis = 0; axis < 3; ++axis) {
    if (matrix[2 * axis] != kUnusedTap) letters += "zyx"[axis];
  }
  return letters;
}

double Layer::smooth_gain() const {
  std::array<double, kTaps> coefficient_sums{};
  for (int tap = 0; tap < kTaps; ++tap) {
    if (matrix[tap] == kUnusedTap) continue;
    coefficient_sums[matrix[tap]] += 1.0 / std::max(1, std::popcount(degree_taps[tap]));
  }
  return inputs *
         std::inner_product(coefficient_sums.begin(), coefficient_sums.end(), coefficient_sums.begin(), 0.0);
}

double Layer::he_deviation(Activation activation) const {
  const bool rectified = activation != Activation::none && activation != Activation::tanh;
  return std::sqrt((rectified ? 2 : 1) / smooth_gain());
}

Order faster_order(const Layer& layer) {
  const auto cycles = [](int taps, int matrices, int inputs, int outputs) {
    return 12 + pitch_of(inputs) * (taps / 16.0 + matrices * pitch_of(outputs) / 32.0);
  };
  const int between = layer.matrices * layer.outputs;
  const double multiplying_first =
      cycles(1, 1, layer.inputs, between) + cycles(layer.taps(), layer.matrices, between, layer.outputs);
  const double gathering_first = cycles(layer.taps(), layer.matrices, layer.inputs, layer.outputs);
  return multiplying_first < gathering_first ? Order::multiply : Order::gather;
}

std::vector<float> initial_parameters(std::span<const Layer> layers, uint64_t seed) {
  std::vector<float> parameters;
  Random random{seed};
  if (!layers.empty()) parameters.resize(layers.back().end_offset());
  for (const Layer& layer : layers) {
    std::generate_n(parameters.begin() + layer.weight_offset, layer.weight_count(),
                    [&] { return static_cast<float>(layer.initial_deviation * random.normal()); });
  }
  return parameters;
}

}  // namespace ag
