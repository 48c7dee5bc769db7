#pragma once

#include <vector>

#include "kernels/api/backend.h"

namespace ag {

// An array's size, and the first and last operation of its plan that need it.
struct Lifetime {
  size_t bytes;
  size_t first;
  size_t last;
};

// A back end's memory for the plans of one runtime.
class Workspace {
 public:
  explicit Workspace(Backend& backend) : backend_(backend) {}

  // Memory for each array of one plan. Arrays share it if their lifetimes do not overlap. Plans never run at
  // the same time, so they share all of it.
  std::vector<void*> place(std::span<const Lifetime> arrays);

  // Memory that starts as zeros and keeps its contents between runs.
  template <class T>
  T* keep(int64_t count) {
    return static_cast<T*>(keep_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

  // The same, starting as a copy.
  template <class T>
  T* keep_copy(std::span<const T> values) {
    void* memory = kept_.emplace_back(backend_.allocate(values.size_bytes())).get();
    backend_.upload(memory, values.data(), values.size_bytes());
    return static_cast<T*>(memory);
  }

 private:
  void* keep_bytes(size_t bytes);

  Backend& backend_;
  std::vector<Buffer> blocks_;  // that plans share
  std::vector<size_t> block_bytes_;
  std::vector<Buffer> kept_;
};

}  // namespace ag
