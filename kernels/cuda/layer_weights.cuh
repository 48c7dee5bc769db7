// The work on weights before and after the layer kernel. A launch costs more than one layer's share of that
// work, so each launch serves many layers.
#pragma once

#include <span>

#include "kernels/cuda/calls.cuh"
#include "kernels/cuda/layer_job.cuh"

namespace ag::cuda {

// Pads a layer's weights and bias, and puts the weights in the order in which threads read them:
// (block of channels, slab, channel of the block, column of the slab).
struct Packing {
  WeightMap map;
  int width;     // of a block
  int channels;  // padded to whole blocks
  int slabs;
  Element element;
  const float* weight;
  const float* bias;  // optional
  void* packed;
  float* packed_bias;
};

// Adds up the blocks' sums for a layer's gradients, in order. `partials` is (task, block, floats), where the
// floats are (held column, channel of the block) and then kBiasChannels of the bias gradient.
struct Collection {
  WeightMap map;
  int width;
  int widths;  // how many blocks of channels there are
  int held_columns;
  int tasks;
  int blocks;
  int warps;
  const Grid* grid;
  const float* partials;
  float* weight_gradient;
  float* bias_gradient;  // optional
};

void enqueue(std::span<const Packing> layers, cudaStream_t stream);
void enqueue(std::span<const Collection> layers, cudaStream_t stream);

}  // namespace ag::cuda
