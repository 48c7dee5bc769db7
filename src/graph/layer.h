// A layer is a set of learned weights. Nodes use it, and several may use the same one.
#pragma once

#include <span>
#include <vector>

#include "config/config.h"
#include "kernels/api/operations.h"

namespace ag {

struct Layer {
  // With the weights, self term and norm that the config asks for, and with taps along these axes.
  static Layer stencil(const ModelConfig& model, int inputs, int outputs, std::string_view axes = "zyx");
  // One matrix, which multiplies each voxel by itself.
  static Layer pointwise(const ModelConfig& model, int inputs, int outputs);

  int taps() const;
  bool is_pointwise() const { return taps() == 1; }

  // Whether multiplying by all matrices first would leave fewer channels to gather.
  bool narrows() const { return !is_pointwise() && matrices * outputs < inputs; }

  // Those of "zyx" along which it has taps.
  std::string axes() const;

  // The variance that it gives to a smooth input of variance 1, with weights of variance 1.
  double smooth_gain() const;

  // He's rule: the deviation of weights with which that variance is still 1 after the activation.
  double he_deviation(Activation activation) const;

  int64_t weight_count() const { return int64_t{matrices} * inputs * outputs; }
  int64_t bias_offset() const { return weight_offset + weight_count(); }
  int64_t end_offset() const { return bias_offset() + outputs; }

  int inputs = 0;
  int outputs = 0;
  int matrices = 0;
  std::array<int, kTaps> matrix{};  // of each tap, or kUnusedTap

  // For each tap, the taps whose count at a voxel is the degree that divides it, as link bits. Zero for none.
  std::array<unsigned, kTaps> degree_taps{};
  bool symmetric = false;  // both ends of a tap divide by the root of their degree

  bool has_bias = true;  // without one, the bias keeps its place among the parameters and stays zero
  double initial_deviation = 1;
  int level = 0;              // that the architecture made it for
  int64_t weight_offset = 0;  // of (matrices, inputs, outputs) among the parameters; the bias follows
};

// Multiplying first makes what is gathered narrower, but takes a second pass. The estimate is in a CPU's
// cycles for each voxel.
Order faster_order(const Layer& layer);

// Normal weights and zero biases for all layers of a graph, as one array.
std::vector<float> initial_parameters(std::span<const Layer> layers, uint64_t seed);

}  // namespace ag
