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
  int matrix_columns;  // the gathered tensor's pitch, or one piece if that is more
  bool input_is_gathered;
  int parts = 1;

  // Negative for padding.
  AG_INLINE int index(int column, int channel) const {
    const int matrix = column / matrix_columns;
    const int input = input_is_gathered ? column % matrix_columns : channel;
    const int output = input_is_gathered ? channel : column % matrix_columns;
    return matrix < matrices && input < inputs && output < outputs
               ? math::weight_index(matrix, input, output, inputs, outputs, parts)
               : -1;
  }
};

// Tells which matrix a piece of the panel belongs to, and that matrix's taps.
class PieceMap {
 public:
  PieceMap() = default;
  PieceMap(const Stencil& stencil, int matrix_pieces)
      : matrix_pieces_(matrix_pieces), reciprocal_(ceil_div(1 << kShift, matrix_pieces)) {
    for (int tap = 0; tap < kTaps; ++tap) {
      if (stencil.matrix[tap] != kUnusedTap)
        taps_ |= uint64_t{math::present_bit(tap)} << 8 * stencil.matrix[tap];
    }
    for (int matrix = stencil.matrices; matrix <= kTaps; ++matrix) {
      taps_ |= uint64_t{math::present_bit(kPaddingTap)} << 8 * matrix;
    }
  }

  struct Place {
    unsigned taps;  // as bits
    int piece;      // within a voxel
  };

  AG_INLINE Place of(int piece) const {
    const int matrix = piece * reciprocal_ >> kShift;
    return {static_cast<unsigned>(taps_ >> 8 * matrix) & 0xFFU, piece - matrix * matrix_pieces_};
  }

 private:
  // Dividing by a multiplication with this many bits is exact for up to 1,024 pieces a matrix.
  static constexpr int kShift = 24;

  uint64_t taps_ = 0;  // a byte for each matrix
  int matrix_pieces_ = 0;
  int reciprocal_ = 0;
};

// A block also sums this many channels of the bias gradient, which is one quad for each thread of a warp.
inline constexpr int kBiasChannels = 4 * kWarp;

#ifdef AG_TUNE
struct Knobs {
  int zs, ys, prefetch, stride, shared_weights;
};
#else
struct Knobs {
  static constexpr int zs = 2, ys = 2, prefetch = 2, stride = 64, shared_weights = 1;
};
#endif

template <class Epilogue>
struct LayerJob {
  Stencil stencil;
  Tensor source;  // gathered
  PieceMap pieces;
  int slabs;
  int pitch;  // of the other side: the result, and `other`
  Epilogue epilogue;
  std::array<int, 2> margin{kWholeGrid, kWholeGrid};
  Knobs knobs;

  // For the product. Without weights there is none.
  const Piece* weights;  // as Packing leaves them
  const float* bias;
  int weights_offset;  // of their copy in shared memory; 0 if they do not fit there

  // For the weight gradient. Without `other` there is none.
  Tensor other;
  Tensor summed;    // into the bias gradient; optional
  float* partials;  // as Collection reads them
};

}  // namespace ag::cuda
