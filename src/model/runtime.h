#pragma once

#include <span>

#include "model/network.h"
#include "model/workspace.h"

namespace ag {

// A network on a back end: its weights, the current sample, and the memory that its plans share.
class Runtime {
 public:
  Runtime(Backend& backend, Network network, Element element);

  Backend& backend() const { return backend_; }
  const Network& network() const { return network_; }
  Element element() const { return element_; }
  Workspace& workspace() { return workspace_; }
  const Tensor& weights() const { return weights_; }
  const Sample* sample() const { return sample_; }

  // Only the finest level's grid needs to be given.
  void set_sample(Sample sample);

  // Of the last sample, by index. An operation's grid, or null, has an index too.
  const Grid& grid(int index) const { return grids_[index]; }
  int grid_index(const Grid* grid) const { return grid ? static_cast<int>(grid - sample_->grids.data()) : 0; }

  // While a profile is being made, the program adds its kernels to that.
  Program compile(std::span<const Operation> operations);

  // Arrays with one float for each parameter.
  Tensor keep_parameters();
  void write(const Tensor& parameters, std::span<const float> values);
  std::vector<float> read(const Tensor& parameters) const {
    return download(parameters.floats(), network_.parameter_count());
  }

  template <class T>
  std::vector<T> download(const T* from, int64_t count) const {
    std::vector<T> values(static_cast<size_t>(count));
    backend_.download(values.data(), from, values.size() * sizeof(T));
    return values;
  }

  // By a rehearsal.
  size_t memory_needed(const std::function<void(Runtime&)>& build) const;

 private:
  Backend& backend_;
  Network network_;
  Element element_;
  Workspace workspace_;
  Tensor weights_;
  Sample* sample_;
  std::array<Grid, kMostGrids> grids_{};
};

// Returns the bytes that a fresh runtime holds after `build`, which also sees what has been compiled so far.
// Nothing is allocated or run.
size_t rehearse(const Network& network, Element element,
                const std::function<void(Runtime&, const std::vector<Operation>& compiled)>& build);

}  // namespace ag
