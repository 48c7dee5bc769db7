#pragma once

#include <map>

#include "model/runtime.h"

namespace ag {

// Lays a network out as a flat list of operations with their buffers assigned, for any grid within
// `capacity`. Call the members in the order in which they are declared. In a trimmed plan, which only
// predicts, the grids shrink towards the sample's counted box.
class Plan {
 public:
  Plan(Runtime& runtime, const Capacity& capacity, const Tensor& weights, bool trimmed = false);

  // Loads the current sample, straight or through its warp. Returns its target, unless that has no channels.
  Tensor crop(int target_channels);
  Tensor resample(int target_channels, bool target_is_labels);

  // Applies the sample's change of intensity.
  void perturb(bool blurs);

  // Returns the last layer's output, in fp32. Training adds dropout and saves what backward() needs.
  Tensor forward(bool training);

  void add(const Operation& operation) { operations_.push_back(operation); }

  // Takes the output's gradient from the output's place, and writes the parameters' gradient.
  void backward(const Tensor& output, const Tensor& parameter_gradient);

  std::span<const Operation> operations() const { return operations_; }
  Program compile() const { return runtime_.compile(operations_); }

  const Tensor& input() const { return input_; }
  int grid_of(const Layer& layer) const { return trimmed_ ? layer.trimmed_grid : layer.level; }
  const Grid* grid(int index = 0) const { return &runtime_.sample()->grids[index]; }
  Tensor take(int channels, Element element = Element::fp32, int grid = 0);

 private:
  // What is known of a grid.
  struct Geometry {
    uint8_t* mask = nullptr;
    const float* share = nullptr;      // of each voxel of the finer grid in its parent here
    std::map<int, const Link*> links;  // by dilation
    std::map<std::pair<int, unsigned>, const float*> scales;  // by dilation and counted taps
  };

  struct Saved {
    Tensor input;  // after dropout; absent unless the layer learns
    ForwardTail tail;
  };

  void take_sample_buffers();
  Tensor take_hidden(int channels, int grid) { return take(channels, runtime_.element(), grid); }
  const Link* links(int grid, int dilation);
  const float* scale(const Layer& layer, unsigned taps);
  void add_coarsen(int fine, int coarse, const Extent& factor, bool with_shares);
  Tensor trim(const Tensor& tensor, int from, int to);
  Stencil stencil(const Layer& layer);
  Dropout dropout(size_t layer) const;
  void add_propagate(const Layer& layer, const Tensor& input, const ForwardTail& tail);
  ForwardTail forward_tail(size_t index, bool training);
  BackwardTail backward_tail(size_t index, const Tensor& skip);

  template <class Tail>
  void add_transfer(size_t index, const Tensor& input, const Tail& tail);

  Runtime& runtime_;
  Workspace& workspace_;
  const Network& network_;
  Capacity capacity_;
  const float* weights_;
  bool trimmed_;
  Tensor input_;
  std::array<Geometry, kMostGrids> geometry_;
  std::vector<Saved> saved_;
  std::vector<Operation> operations_;
};

}  // namespace ag
