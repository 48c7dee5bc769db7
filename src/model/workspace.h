#pragma once

#include <vector>

#include "kernels/api/backend.h"

namespace ag {

// Hands out back-end memory while plans are built. A plan gives a buffer back after the last operation that
// uses it, so later operations share it; plans that never run at the same time share everything.
class Workspace {
 public:
  explicit Workspace(Backend& backend) : backend_(backend) {}

  template <class T>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

  Tensor take_tensor(int64_t voxels, int channels, Element element = Element::fp32);
  void give_back(const void* memory);
  void give_back_all();

  // Memory that starts as zeros and keeps its contents between runs.
  template <class T>
  T* keep(int64_t count) {
    return static_cast<T*>(keep_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

 private:
  struct Slot {
    Buffer buffer;
    size_t bytes;
    bool taken;
  };

  void* take_bytes(size_t bytes);
  void* keep_bytes(size_t bytes);

  Backend& backend_;
  std::vector<Slot> slots_;
  std::vector<Buffer> kept_;
};

}  // namespace ag
