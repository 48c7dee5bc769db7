// An architecture as a list of layers over one flat array of parameters.
#pragma once

#include <vector>

#include "config/config.h"
#include "kernels/api/operations.h"

namespace ag {

struct Layer {
  int inputs = 0;
  int outputs = 0;
  int dilation = 1;
  Activation activation = Activation::none;
  bool residual = false;
  float dropout = 0;  // on the input
  int matrices = 0;
  std::array<int, kTaps> matrix{};  // of each tap, or kUnusedTap
  int64_t weight_offset = 0;        // of (matrices, inputs, outputs), which the bias follows

  int64_t weight_count() const { return int64_t{matrices} * inputs * outputs; }
  int64_t bias_offset() const { return weight_offset + weight_count(); }
};

struct Network {
  Network(const ModelConfig& model, int inputs, int outputs);

  int inputs() const { return layers.front().inputs; }
  int outputs() const { return layers.back().outputs; }

  // Without config.bias, the biases keep their places and stay zero.
  int64_t parameter_count() const { return layers.back().bias_offset() + outputs(); }

  // The taps, as link bits, whose count at a voxel normalises this tap; zero if it is not normalised.
  unsigned counted_taps(const Layer& layer, int tap) const;

  // How far from a voxel the inputs and mask can change its output.
  int reach() const;

  std::array<bool, 3> periodic() const;
  std::vector<float> initial_parameters(uint64_t seed) const;

  // "gcn 4-16-16-4, weights axis, ..."
  std::string describe() const;

  ModelConfig config;
  std::vector<Layer> layers;
};

}  // namespace ag
