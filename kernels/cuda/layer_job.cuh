// A forward or backward pass in the terms of the kernel that runs both.
#pragma once

#include "kernels/cuda/tile.cuh"
#include "kernels/math/taps.h"

namespace ag::cuda {

// Where the panel's columns and the other side's channels are in a layer's weights.
struct WeightMap {
  int matrices;
  int inputs;
  int outputs;
  int source_pitch;
  bool input_is_gathered;
  int parts = 1;

  AG_INLINE int columns() const { return round_up(matrices * source_pitch, kSquare); }

  // Negative for padding.
  AG_INLINE int index(int column, int channel) const {
    const int matrix = column / source_pitch;
    const int input = input_is_gathered ? column % source_pitch : channel;
    const int output = input_is_gathered ? channel : column % source_pitch;
    return matrix < matrices && input < inputs && output < outputs
               ? math::weight_index(matrix, input, output, inputs, outputs, parts)
               : -1;
  }
};

// The sums that one block of a backward pass leaves: `copies` weight gradients of (columns, width), so that
// every warp has a square of its own, and then `bias_rows` bias gradients, which end in the first.
struct PartialLayout {
  int width;
  int columns;
  int copies;
  int bias_rows;
  int bias_pitch;

  AG_INLINE int weight_floats() const { return copies * columns * width; }
  AG_INLINE int floats() const { return weight_floats() + round_up(bias_rows * bias_pitch, kSquare); }
};

template <class Epilogue>
struct LayerJob {
  Stencil stencil;
  Tensor source;  // gathered
  WeightMap map;
  const void* weights;  // packed as (block column, panel column, width); null if there is no product
  const float* bias;
  int pitch;  // of the other side: the result, and `other`
  Epilogue epilogue;
  std::array<int, 2> margin{kWholeGrid, kWholeGrid};

  // Backward only.
  Tensor other;
  Tensor summed;  // into the bias gradient; optional
  PartialLayout partial;
  bool partial_is_shared;  // while it is summed; it always ends in `partials`
  float* partials;         // (block column, block, partial)
};

}  // namespace ag::cuda
