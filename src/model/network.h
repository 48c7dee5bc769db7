// An architecture as a chain of layers over one flat array of parameters.
#pragma once

#include <span>
#include <vector>

#include "config/config.h"
#include "kernels/api/operations.h"

namespace ag {

// Each takes the output of the one before. A prolongation also adds what the matching restriction took.
enum class LayerKind { stencil, pointwise, restriction, prolongation };

struct Layer {
  LayerKind kind = LayerKind::stencil;
  int level = 0;         // of the output
  int trimmed_grid = 0;  // the one that a trimmed plan computes it on
  Extent margin{};       // that its grid must have around the cells that count, in voxels of its level
  Extent needed{};       // how far around those cells later layers need its output
  int inputs = 0;
  int outputs = 0;
  int dilation = 1;
  Activation activation = Activation::none;
  bool residual = false;
  float dropout = 0;  // on the input
  int matrices = 0;
  std::array<int, kTaps> matrix{};  // of each tap, or kUnusedTap
  int64_t weight_offset = 0;        // of (matrices, inputs, outputs), which the bias follows
  Order order = Order::gather;      // of its forward pass

  bool narrows() const { return kind == LayerKind::stencil && matrices * outputs < inputs; }
  bool learns() const { return matrices > 0; }
  int64_t weight_count() const { return int64_t{matrices} * inputs * outputs; }
  int64_t bias_offset() const { return weight_offset + weight_count(); }
  int64_t end_offset() const { return bias_offset() + (learns() ? outputs : 0); }
};

// A part of a level's grid: the cells whose results count, and the margin that later layers need around them.
struct Trim {
  int level;
  Extent margin;
};

// The most voxels that each of a plan's grids may have.
using Capacity = std::array<int64_t, kMostGrids>;

inline void raise_to(Capacity& capacity, const Capacity& other) {
  for (size_t i = 0; i < capacity.size(); ++i) capacity[i] = std::max(capacity[i], other[i]);
}

struct Network {
  // A multigrid model's coarsening must have been resolved.
  Network(ModelConfig model, int inputs, int outputs);

  int inputs() const { return layers.front().inputs; }
  int outputs() const { return layers.back().outputs; }

  // Without config.bias, the biases keep their places and stay zero.
  int64_t parameter_count() const { return layers.back().end_offset(); }

  // In order. The model file numbers these.
  std::vector<Layer> learning_layers() const;

  // The taps, as link bits, whose count at a voxel normalises this tap; zero if it is not normalised.
  unsigned counted_taps(const Layer& layer, int tap) const;

  // All grids, given the finest and the box of it whose results count.
  std::array<Grid, kMostGrids> grids(const Grid& finest, const Box& counted) const;
  Capacity capacity(std::span<const Extent> extents) const;

  // The voxels along each axis of one cell of a level. Patches and tiles start at multiples of the
  // coarsest's.
  Extent cell(size_t level = kMostLevels) const;

  // How far from a cut through the volume, between two such cells, the output can differ.
  Extent reach() const { return layers.front().margin; }

  std::vector<float> initial_parameters(uint64_t seed) const;

  // "gcn 4-16-16-4, weights axis, ..."
  std::string describe() const;

  ModelConfig config;
  std::vector<Layer> layers;
  std::vector<Trim> trims;  // grid kMostLevels + i is trims[i]
};

// Fills in a multigrid model's coarsening, unless it is given, for volumes of about this extent and spacing.
void resolve_coarsening(ModelConfig& model, Extent extent, const std::optional<Spacing>& spacing);

}  // namespace ag
