#pragma once

#include "compile/buffers.h"
#include "compile/runtime.h"

namespace ag {

// A program while it is being written, for any grids within a capacity.
class OperationList {
 public:
  OperationList(Runtime& runtime, const Capacity& capacity);

  Runtime& runtime() const { return runtime_; }
  const Grid* grid(GridId id = GridId::finest) const { return runtime_.device_grid(id); }
  int64_t capacity(GridId id) const { return capacity_[id]; }

  // Arrays that are placeholders until compile(). Nothing has to free them.
  template <class T>
  T* array(int64_t count) {
    return static_cast<T*>(buffers_.placeholder(static_cast<size_t>(count) * sizeof(T)));
  }
  Tensor tensor(int channels, Element element = Element::fp32, GridId on = GridId::finest);

  // In the runtime's precision.
  Tensor hidden_tensor(int channels, GridId on = GridId::finest) {
    return tensor(channels, runtime_.element(), on);
  }

  void add(const Operation& operation, GridId on = GridId::finest, std::vector<NodeId> nodes = {}) {
    operations_.push_back({operation, on, std::move(nodes)});
  }
  void add_over_parameters(const Operation& operation) { operations_.push_back({operation}); }

  // Assigns the buffers, and so ends the list. The results get their addresses. They hold their values from
  // the end of a run until another program of the runtime starts.
  Program compile(const std::vector<Tensor*>& results = {});

 private:
  Runtime& runtime_;
  Capacity capacity_;
  Buffers buffers_;
  std::vector<PlannedOperation> operations_;
};

}  // namespace ag
