// The model in float64 over explicit edge lists, straight from docs/model.md. It shares no code with the
// kernels or the plan, and makes no attempt at speed.
#pragma once

#include <vector>

#include "config/config.h"

namespace ag::reference {

using Values = std::vector<double>;  // (voxel, channel), without padding

struct Domain {
  Extent extent{};
  std::vector<bool> exists;
};

struct Edge {
  size_t from;
  size_t to;
  int matrix;
  double coefficient;
};

std::vector<Edge> edges_of(const ModelConfig& model, const Domain& domain, int dilation);

struct Problem {
  ModelConfig model;
  LossKind loss = LossKind::cross_entropy;
  Domain domain;
  int inputs = 0;
  int outputs = 0;
  Values parameters;  // each layer's (matrices, in, out) weights, then its bias
  Values input;
  Values target;                        // NaN where not counted
  std::vector<Values> dropout_factors;  // on each layer's input; empty for none
};

struct Solution {
  Values output;
  double loss = 0;
  Values gradient;
  double nearest_kink = 0;  // the least distance of a rectifier's argument from zero
};

Solution solve(const Problem& problem);

Values softmax(const Values& logits, int classes);

// PyTorch's update rules.
class Optimiser {
 public:
  explicit Optimiser(TrainConfig config) : config_(std::move(config)) {}

  void step(Values& parameters, const Values& gradient);

 private:
  TrainConfig config_;
  Values first_;
  Values second_;
  int steps_ = 0;
};

}  // namespace ag::reference
