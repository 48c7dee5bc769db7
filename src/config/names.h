// What users call the values of each enum, in the enum's order.
#pragma once

#include <array>
#include <string>

#include "config/config.h"

namespace ag {

constexpr auto names(Task /*kind*/) { return std::array{"classify", "regress"}; }
constexpr auto names(Normalize /*kind*/) {
  return std::array{"volume", "dataset", "percentile", "none", "peak", "robust"};
}
constexpr auto names(Direction /*kind*/) { return std::array{"ascending", "descending"}; }
constexpr auto names(Clock /*kind*/) { return std::array{"hour_of_day", "day_of_year"}; }
constexpr auto names(Architecture /*kind*/) { return std::array{"gcn", "multigrid"}; }
constexpr auto names(TargetTransform /*kind*/) {
  return std::array{"none", "foreground", "boundaries", "round", "one_hot", "instances", "log"};
}
constexpr auto names(Augment /*kind*/) {
  return std::array{"shift", "flip_z",  "flip_y", "flip_x", "turn",  "rotate",
                    "scale", "elastic", "gain",   "gamma",  "noise", "blur"};
}
constexpr auto names(Weights /*kind*/) { return std::array{"shared", "axis", "direction"}; }
constexpr auto names(SelfTerm /*kind*/) { return std::array{"none", "loop", "root"}; }
constexpr auto names(Norm /*kind*/) { return std::array{"symmetric", "mean", "relation", "none"}; }
constexpr auto names(StageKind /*kind*/) { return std::array{"residual", "plain"}; }
constexpr auto names(Boundary /*kind*/) { return std::array{"open", "periodic"}; }
constexpr auto names(Order /*kind*/) { return std::array{"gather", "multiply"}; }
constexpr auto names(Schedule /*kind*/) { return std::array{"constant", "cosine", "polynomial"}; }
constexpr auto names(Activation /*kind*/) { return std::array{"none", "relu", "leaky_relu", "gelu", "tanh"}; }
constexpr auto names(LossKind /*kind*/) {
  constexpr size_t kCount = [] {
    size_t count = 0;
    while (traits_of(static_cast<LossKind>(count)).name) ++count;
    return count;
  }();
  std::array<const char*, kCount> all{};
  for (size_t i = 0; i < kCount; ++i) all[i] = traits_of(static_cast<LossKind>(i)).name;
  return all;
}
constexpr auto names(Optimizer /*kind*/) { return std::array{"adamw", "adam", "sgd", "muon"}; }
constexpr auto names(Element /*kind*/) { return std::array{"fp32", "bf16"}; }

template <class Enum>
std::string name_of(Enum value) {
  return names(value).at(static_cast<size_t>(value));
}

}  // namespace ag
