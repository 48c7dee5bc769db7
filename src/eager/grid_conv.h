// One layer that another framework runs, with that framework's weights and tensors.
#pragma once

#include <string>

#include "graph/layer.h"

namespace ag::eager {

// In the words of a config's [model].
struct GridConvOptions {
  int64_t inputs = 0;
  int64_t outputs = 0;
  std::string weights = "axis";
  std::string self_term = "none";
  std::string norm = "symmetric";
  std::array<std::string, 3> boundary{"open", "open", "open"};
  int64_t dilation = 1;
  std::string activation = "none";
  std::string axes = "zyx";  // that have taps. With none and a root term, the layer is pointwise
};

struct GridConv {
  // Refuses options that name no layer.
  explicit GridConv(const GridConvOptions& options);

  // Whether the backward pass needs the activation's slope from the forward pass. Else the output tells it.
  bool needs_slope() const;

  Layer layer;
  std::array<bool, 3> periodic{};
  int dilation = 1;
  Activation activation = Activation::none;
};

}  // namespace ag::eager
