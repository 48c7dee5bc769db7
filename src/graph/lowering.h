// What a node's forward rule may ask of the compiler while it turns that node into operations.
#pragma once

#include "graph/layer.h"

namespace ag {

// Forward nodes have the first, and backward nodes the second.
using AnyEpilogue = std::variant<ForwardEpilogue, BackwardEpilogue>;

// Where the backward pass finds an activation's slope. One is set in training, and none otherwise.
struct SavedSlope {
  Tensor output;  // of the activation, which is kept anyway
  uint8_t* signs = nullptr;
  Tensor slope;
};

class Lowering {
 public:
  virtual ~Lowering() = default;

  // The tensors that the kernel must store are already in it.
  virtual AnyEpilogue& epilogue() = 0;

  // For kernels.
  virtual Tensor input(int index) = 0;
  virtual const Grid* grid() = 0;
  virtual const Grid* input_grid() = 0;
  virtual void emit(const Operation& operation) = 0;

  // How far around the counted box the result is needed. Absent if all of it is.
  virtual std::optional<Extent> needed() = 0;

  // Of the node's grid. Each is computed once, however many nodes ask for it.
  virtual const Link* links(int dilation) = 0;
  virtual const float* degree_scale(int dilation, unsigned taps, bool square_root) = 0;

  // For a node that changes the level: each fine voxel's share in the mean that is its parent.
  virtual const float* shares() = 0;

  // The array of all parameters, and one like it in which this use of the layer may write its gradient.
  virtual const float* parameters() = 0;
  virtual float* parameter_gradient(const Layer& layer) = 0;

  virtual Tensor temporary(int channels) = 0;
  virtual const float* constant(std::span<const float> values) = 0;

  // For stages of an epilogue. The side input is the one that the kernel has not just computed.
  virtual Tensor side_input() = 0;
  virtual SavedSlope saved_slope() = 0;
  virtual const uint64_t* random_key() = 0;
};

}  // namespace ag
