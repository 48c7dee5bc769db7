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

// Multiplying first makes what is gathered narrower, but takes a second pass. The estimate is in a CPU's
// cycles for each voxel.
void assign_orders(const ModelConfig& config, std::vector<Layer>& layers) {
  size_t choices = 0;
  for (Layer& layer : layers) {
    if (!layer.narrows()) continue;
    const auto cycles = [](int taps, int matrices, int inputs, int outputs) {
      return 12 + pitch_of(inputs) * (taps / 16.0 + matrices * pitch_of(outputs) / 32.0);
    };
    const int taps = kTaps - static_cast<int>(std::ranges::count(layer.matrix, kUnusedTap));
    const int between = layer.matrices * layer.outputs;
    const bool pays =
        cycles(1, 1, layer.inputs, between) + cycles(taps, layer.matrices, between, layer.outputs) <
        cycles(taps, layer.matrices, layer.inputs, layer.outputs);
    layer.order = !config.order.empty() ? config.order[choices++ % config.order.size()]
                  : pays                ? Order::multiply
                                        : Order::gather;
  }
}

void assign_margins(const ModelConfig& config, std::vector<Layer>& layers) {
  for (int axis = 0; axis < 3; ++axis) {
    int values = 0;  // how far they must be right
    int grid = 0;
    for (size_t i = layers.size(); i-- > 0;) {
      Layer& layer = layers[i];
      layer.needed[axis] = values;
      if (layer.kind == LayerKind::stencil) {
        values += layer.dilation;
        // The symmetric norm also looks at the taps of the voxel that a tap lands on.
        grid = std::max(grid, values + (config.norm == Norm::symmetric ? layer.dilation : 0));
      }
      layer.margin[axis] = grid;
      for (int* margin : {&values, &grid}) {
        if (layer.kind == LayerKind::restriction) *margin *= config.coarsening[layer.level - 1][axis];
        if (layer.kind == LayerKind::prolongation)
          *margin = ceil_div(*margin, config.coarsening[layer.level][axis]);
      }
    }
  }
}

// A transfer makes a smaller grid for nothing. Anywhere else that takes a copy, which must save enough.
std::vector<Trim> assign_trims(const ModelConfig& config, std::vector<Layer>& layers) {
  assign_margins(config, layers);
  const int worth_a_copy = std::max(4, ceil_div(layers.front().margin[0], kMostLevels));
  std::vector<Trim> trims;
  for (size_t i = 1; i < layers.size(); ++i) {
    const int unneeded =
        (trims.empty() ? layers.front().margin : trims.back().margin)[0] - layers[i].margin[0];
    if (!layers[i].learns() || (config.architecture == Architecture::gcn && unneeded >= worth_a_copy)) {
      trims.push_back({layers[i].level, layers[i].margin});
    }
    layers[i].trimmed_grid = trims.empty() ? 0 : kMostLevels + static_cast<int>(trims.size()) - 1;
  }
  return trims;
}

}  // namespace

Network::Network(ModelConfig model, int inputs, int outputs)
    : config(std::move(model)),
      layers(layers_of(config, inputs, outputs)),
      trims(assign_trims(config, layers)) {
  assign_orders(config, layers);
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

std::array<Grid, kMostGrids> Network::grids(const Grid& finest, const Box& counted) const {
  std::array<Grid, kMostGrids> all{finest};
  const Extent coarsest = cell();
  for (size_t level = 0; level <= config.coarsening.size(); ++level) {
    Grid& grid = all[level] = finest;
    const Extent own = cell(level);
    for (int axis = 0; axis < 3; ++axis) {
      grid.extent[axis] = ceil_div(finest.extent[axis], own[axis]);
      const int end = round_up(counted.origin[axis] + counted.extent[axis], coarsest[axis]) / own[axis];
      grid.counted.origin[axis] = counted.origin[axis] / coarsest[axis] * coarsest[axis] / own[axis];
      grid.counted.extent[axis] = std::min(end, grid.extent[axis]) - grid.counted.origin[axis];
    }
  }
  for (size_t i = 0; i < trims.size(); ++i) {
    Grid& part = all[kMostLevels + i] = all[trims[i].level];
    for (int axis = 0; axis < 3; ++axis) {
      if (part.periodic[axis]) continue;
      int& first = part.counted.origin[axis];
      part.origin[axis] = std::max(first - trims[i].margin[axis], 0);
      part.extent[axis] =
          std::min(first + part.counted.extent[axis] + trims[i].margin[axis], part.extent[axis]) -
          part.origin[axis];
      first -= part.origin[axis];
    }
  }
  return all;
}

Capacity Network::capacity(std::span<const Extent> extents) const {
  Capacity most{};
  for (const Extent& extent : extents) {
    const auto all = grids({.extent = extent}, {.extent = extent});
    for (size_t i = 0; i < most.size(); ++i) most[i] = std::max(most[i], all[i].voxels());
  }
  return most;
}

Extent Network::cell(size_t level) const {
  Extent cell{1, 1, 1};
  for (size_t i = 0; i < std::min(level, config.coarsening.size()); ++i) {
    for (int axis = 0; axis < 3; ++axis) cell[axis] *= config.coarsening[i][axis];
  }
  return cell;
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
