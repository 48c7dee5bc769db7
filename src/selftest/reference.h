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

std::vector<Edge> edges_of(const ModelConfig& model, const Domain& domain, int dilation,
                           const std::string& axes = "zyx");

// The next coarser domain, and the edges from each voxel that exists to its parent, with its share in their
// mean.
std::pair<Domain, std::vector<Edge>> coarsened(const Domain& fine, const Extent& factor);

// Which of its cell's children a voxel is, with x fastest.
size_t place_in_cell(const Domain& fine, const Extent& factor, size_t voxel);

// The value and the slope.
std::pair<double, double> activate(Activation kind, double x);

struct Problem {
  ModelConfig model;
  TrainConfig train;  // for the loss
  int background = 0;
  Domain domain;
  int inputs = 0;
  int outputs = 0;
  Values parameters;  // each layer's (matrices, in, out) weights, then its bias
  Values input;
  Values target;                        // NaN where not counted
  Values target_offset;                 // of each channel, for the losses that measure from the file's zero
  std::vector<Values> dropout_factors;  // on the input of each layer that has weights; empty for none
};

struct Solution {
  Values output;
  double loss = 0;
  Values gradient;
  double nearest_kink = 0;  // the least distance of a rectifier's argument from zero
};

Solution solve(const Problem& problem);

// Probabilities or values.
Values decode(const Values& output, int channels, LossKind loss);

// Returns the loss, and sets its gradient by the output.
double mean_loss(const Problem& problem, const Values& output, Values& gradient);

// Where a layer's weights lie among the parameters, as one matrix.
struct Block {
  size_t offset;
  size_t rows;
  size_t columns;
};

// PyTorch's update rules. Muon takes the hidden layers' weights, and leaves the rest to AdamW.
class Optimiser {
 public:
  Optimiser(TrainConfig config, std::vector<Block> hidden)
      : config_(std::move(config)), hidden_(std::move(hidden)) {}

  void step(Values& parameters, const Values& gradient);

 private:
  TrainConfig config_;
  std::vector<Block> hidden_;
  Values first_;
  Values second_;
  int steps_ = 0;
};

}  // namespace ag::reference
