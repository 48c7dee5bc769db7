#include "model/network.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "config/names.h"
#include "kernels/math/taps.h"

namespace ag {
namespace {

void assign_matrices(Layer& layer, const ModelConfig& model) {
  const int taps_per_matrix = model.weights == Weights::shared ? 6 : model.weights == Weights::axis ? 2 : 1;
  for (int tap = 0; tap < kSelfTap; ++tap) layer.matrix[tap] = tap / taps_per_matrix;
  layer.matrices = kSelfTap / taps_per_matrix;
  if (model.self == SelfTerm::none) {
    layer.matrix[kSelfTap] = kUnusedTap;
  } else {
    layer.matrix[kSelfTap] =
        model.self == SelfTerm::loop && model.weights == Weights::shared ? 0 : layer.matrices++;
  }
}

// The variance that the layer gives to a smooth input of variance 1, with weights of variance 1.
double smooth_gain(const Network& network, const Layer& layer) {
  std::array<double, kTaps> coefficient_sums{};
  for (int tap = 0; tap < kTaps; ++tap) {
    if (layer.matrix[tap] == kUnusedTap) continue;
    coefficient_sums[layer.matrix[tap]] += 1.0 / std::max(1, std::popcount(network.counted_taps(layer, tap)));
  }
  return layer.inputs *
         std::inner_product(coefficient_sums.begin(), coefficient_sums.end(), coefficient_sums.begin(), 0.0);
}

}  // namespace

Network::Network(const ModelConfig& model, int inputs, int outputs) : config(model) {
  const size_t count = model.channels.size() + 1;
  for (size_t i = 0; i < count; ++i) {
    const bool first = i == 0;
    const bool last = i + 1 == count;
    Layer layer{.inputs = first ? inputs : model.channels[i - 1],
                .outputs = last ? outputs : model.channels[i],
                .dilation = model.dilation[model.dilation.size() == 1 ? 0 : i],
                .activation = last ? Activation::none : model.activation,
                .dropout = first ? 0 : static_cast<float>(model.dropout),
                .weight_offset = first ? 0 : parameter_count()};
    layer.residual = model.residual && !first && !last && layer.inputs == layer.outputs;
    assign_matrices(layer, model);
    layers.push_back(layer);
  }
  if (parameter_count() > kMostParameters) {
    refuse("model.channels makes {} parameters, and the limit is {}", parameter_count(), kMostParameters);
  }
}

unsigned Network::counted_taps(const Layer& layer, int tap) const {
  const auto normalised = [&](int other) { return other != kSelfTap || config.self == SelfTerm::loop; };
  if (config.norm == Norm::none || !normalised(tap)) return 0;
  unsigned taps = 0;
  for (int other = 0; other < kTaps; ++other) {
    const bool related = config.norm != Norm::relation || layer.matrix[other] == layer.matrix[tap];
    if (normalised(other) && related) taps |= math::present_bit(other);
  }
  return std::popcount(taps) > 1 ? taps : 0;
}

int Network::reach() const {
  // The symmetric norm also looks at the taps of the voxel that a tap lands on.
  int distance = 0;
  int farthest = 0;
  for (size_t i = layers.size(); i-- > 0;) {
    distance += layers[i].dilation;
    farthest = std::max(farthest, distance + (config.norm == Norm::symmetric ? layers[i].dilation : 0));
  }
  return farthest;
}

std::array<bool, 3> Network::periodic() const {
  std::array<bool, 3> periodic{};
  for (int axis = 0; axis < 3; ++axis) periodic[axis] = config.boundary[axis] == Boundary::periodic;
  return periodic;
}

std::vector<float> Network::initial_parameters(uint64_t seed) const {
  std::vector<float> parameters(parameter_count());
  Random random{seed};
  for (const Layer& layer : layers) {
    // He's rule, damped on residual branches so that a deep stack starts near the identity.
    const bool rectified = layer.activation != Activation::none && layer.activation != Activation::tanh;
    const double deviation =
        (layer.residual ? 0.4 : 1) * std::sqrt((rectified ? 2 : 1) / smooth_gain(*this, layer));
    std::generate_n(parameters.begin() + layer.weight_offset, layer.weight_count(),
                    [&] { return static_cast<float>(deviation * random.normal()); });
  }
  return parameters;
}

std::string Network::describe() const {
  std::string text = fmt::format("{} {}", name_of(config.architecture), inputs());
  for (const int width : config.channels) text += fmt::format("-{}", width);
  text += fmt::format("-{}, weights {}, self {}, norm {}", outputs(), name_of(config.weights),
                      name_of(config.self), name_of(config.norm));
  if (layers.size() > 1) text += ", " + name_of(config.activation);
  if (config.residual) text += ", residual";
  if (config.dropout > 0) text += fmt::format(", dropout {}", config.dropout);
  if (std::ranges::max(config.dilation) > 1)
    text += fmt::format(", dilation {}", fmt::join(config.dilation, "/"));
  for (int axis = 0; axis < 3; ++axis) {
    if (periodic()[axis]) text += fmt::format(", periodic in {}", "zyx"[axis]);
  }
  int64_t learned = 0;
  for (const Layer& layer : layers) learned += layer.weight_count() + (config.bias ? layer.outputs : 0);
  return text + fmt::format(", {} parameters", learned);
}

}  // namespace ag
