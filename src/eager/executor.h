// Runs a layer's passes on the caller's memory. Nothing of one call's tensors is kept for the next.
#pragma once

#include "eager/geometry_cache.h"
#include "eager/grid_conv.h"
#include "kernels/api/backend.h"

namespace ag::eager {

// A tensor of the caller's, which is only read. It is copied first unless the kernels can read it in place.
struct Operand {
  StridedArray array;

  // The caller's promise that it was made as a result, with this shape, so that its padding exists and is
  // zero. In a pass with a mask, it must also be finite outside that.
  bool is_padded = false;
};

// What both passes are given. Results take result_bytes(), start on a multiple of 64 bytes, and are written
// as tensors, with zeros in their padding and outside the mask.
struct LayerCall {
  size_t result_bytes(int channels) const;

  int64_t samples = 1;
  std::array<int64_t, 3> extent{};  // of each sample
  Element element = Element::fp32;  // of the results, and of the products where the back end has those
  const uint8_t* mask = nullptr;    // optional: a byte for each voxel of each sample, zero where it is absent
  Operand input;                    // its values outside the mask are ignored
  const float* weight = nullptr;    // (matrices, inputs, outputs)
};

struct ForwardCall : LayerCall {
  const float* bias = nullptr;  // optional
  void* output = nullptr;
  void* slope = nullptr;  // optional: for a backward pass that needs it
};

struct BackwardCall : LayerCall {
  Operand gradient;  // of the output
  Operand saved;     // with an activation: the slope if the layer needs that, and else the output
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;  // optional
  void* input_gradient = nullptr;  // optional
};

// One thread at a time may use it. On a GPU it only enqueues work, and all memory comes from `allocate`.
class Executor {
 public:
  explicit Executor(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  Backend& backend() const { return *backend_; }

  // These refuse a batch that is empty, or too large for one pass.
  void forward(const GridConv& conv, const ForwardCall& call, const Allocator& allocate);
  void backward(const GridConv& conv, const BackwardCall& call, const Allocator& allocate);

 private:
  std::unique_ptr<Backend> backend_;
  GeometryCache geometry_;
};

}  // namespace ag::eager
