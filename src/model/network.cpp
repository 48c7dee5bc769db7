#include "model/network.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "config/names.h"
#include "kernels/math/taps.h"
#include "model/architectures.h"

namespace ag {
namespace {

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

Network::Network(ModelConfig model, int inputs, int outputs)
    : config(std::move(model)), layers(layers_of(config, inputs, outputs)) {
  if (parameter_count() > kMostParameters) {
    refuse("model.channels makes {} parameters, and the limit is {}", parameter_count(), kMostParameters);
  }
}

std::vector<Layer> Network::learning_layers() const {
  std::vector<Layer> learning;
  std::ranges::copy_if(layers, std::back_inserter(learning), &Layer::learns);
  return learning;
}

unsigned Network::counted_taps(const Layer& layer, int tap) const {
  const auto normalised = [&](int other) { return other != kSelfTap || config.self == SelfTerm::loop; };
  if (layer.kind != LayerKind::stencil || config.norm == Norm::none || !normalised(tap)) return 0;
  unsigned taps = 0;
  for (int other = 0; other < kTaps; ++other) {
    const bool related = config.norm != Norm::relation || layer.matrix[other] == layer.matrix[tap];
    if (normalised(other) && related) taps |= math::present_bit(other);
  }
  return std::popcount(taps) > 1 ? taps : 0;
}

std::array<Grid, kMostLevels> Network::levels(const Grid& finest) const {
  std::array<Grid, kMostLevels> grids{finest};
  for (size_t level = 0; level < config.coarsening.size(); ++level) {
    Grid& coarse = grids[level + 1] = grids[level];
    for (int axis = 0; axis < 3; ++axis) {
      coarse.extent[axis] = ceil_div(coarse.extent[axis], config.coarsening[level][axis]);
    }
  }
  return grids;
}

Capacity Network::capacity(std::span<const Extent> grids) const {
  Capacity most{};
  for (const Extent& extent : grids) {
    const auto of_levels = levels({.extent = extent});
    for (size_t level = 0; level < most.size(); ++level) {
      most[level] = std::max(most[level], of_levels[level].voxels());
    }
  }
  return most;
}

Extent Network::cell() const {
  Extent cell{1, 1, 1};
  for (const Extent& factor : config.coarsening) {
    for (int axis = 0; axis < 3; ++axis) cell[axis] *= factor[axis];
  }
  return cell;
}

Extent Network::reach() const {
  // Follows the margin that a cut has spoilt through the layers, in voxels of the current level. A
  // prolongation's skip is never spoilt further than what came up from below.
  Extent margin{};
  for (const Layer& layer : layers) {
    for (int axis = 0; axis < 3; ++axis) {
      int& spoilt = margin[axis];
      if (layer.kind == LayerKind::restriction) {
        spoilt = ceil_div(spoilt, config.coarsening[layer.level - 1][axis]);
      }
      if (layer.kind == LayerKind::prolongation) spoilt *= config.coarsening[layer.level][axis];
      if (layer.kind != LayerKind::stencil) continue;
      // The symmetric norm also looks at the taps of the voxel that a tap lands on.
      spoilt = std::max(spoilt, config.norm == Norm::symmetric ? layer.dilation : 0) + layer.dilation;
    }
  }
  return margin;
}

std::vector<float> Network::initial_parameters(uint64_t seed) const {
  std::vector<float> parameters(parameter_count());
  Random random{seed};
  for (const Layer& layer : learning_layers()) {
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
  if (config.architecture == Architecture::multigrid) text += fmt::format(", depth {}", config.depth);
  for (size_t i = 0; i < config.coarsening.size(); ++i) {
    text += (i == 0 ? ", coarsening " : "/") + ag::describe(config.coarsening[i]);
  }
  if (config.residual) text += ", residual";
  if (config.dropout > 0) text += fmt::format(", dropout {}", config.dropout);
  if (std::ranges::max(config.dilation) > 1) {
    text += fmt::format(", dilation {}", fmt::join(config.dilation, "/"));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (config.periodic()[axis]) text += fmt::format(", periodic in {}", "zyx"[axis]);
  }
  int64_t learned = 0;
  for (const Layer& layer : learning_layers()) {
    learned += layer.weight_count() + (config.bias ? layer.outputs : 0);
  }
  return text + fmt::format(", {} parameters", learned);
}

}  // namespace ag
