#pragma once

#include <span>

#include "compile/network.h"
#include "compile/planned_operation.h"
#include "compile/workspace.h"

namespace ag {

class Profiler;

// A network on a back end: its weights, the current sample, and the memory that its plans share.
class Runtime {
 public:
  // With a profiler, the programs that it compiles add their kernels' times to that.
  Runtime(Backend& backend, Network network, Element element, Profiler* profiler = nullptr);

  // For a part of the other's network, whose finest level is `first_level` of that. The two share their
  // weights and their plans' memory.
  Runtime(Runtime& whole, Network part, int first_level);

  Backend& backend() const { return backend_; }
  const Network& network() const { return network_; }
  Element element() const { return element_; }
  Workspace& workspace() { return *workspace_; }
  const Tensor& weights() const { return weights_; }
  const Sample* sample() const { return sample_; }

  // Only the finest level's grid needs to be given.
  void set_sample(Sample sample);

  // A grid of the last sample, and where operations find it in the back end's memory.
  const Grid& grid(GridId id) const { return grids_[id]; }
  const Grid* device_grid(GridId id) const { return &sample_->grids[static_cast<size_t>(id)]; }

  // The operations must have their buffers.
  Program compile(std::span<const PlannedOperation> planned);

  // Has compile() also append the operations to this list, unless it is null.
  void record_into(std::vector<PlannedOperation>* record) { record_ = record; }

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

 private:
  Timer profile_timer(std::span<const PlannedOperation> planned) const;

  Backend& backend_;
  Network network_;
  Element element_;
  Profiler* profiler_;
  int first_level_ = 0;
  std::shared_ptr<Workspace> workspace_;
  Tensor weights_;
  Sample* sample_;
  PerGrid<Grid> grids_;
  std::vector<PlannedOperation>* record_ = nullptr;
};

}  // namespace ag
