#pragma once

#include <vector>

#include "kernels/api/backend.h"

namespace ag::selftest {

// Wraps a back end so that every buffer starts as NaN and lies between two runs of NaN. Reading what was
// never written then spoils the result, and writing out of bounds shows in intact().
class GuardedBackend final : public Backend {
 public:
  explicit GuardedBackend(Backend& inner) : inner_(inner) {}

  bool intact() const;

  // A copy that lives as long as this does.
  template <class T>
  const T* copy_of(const std::vector<T>& values) {
    void* copy = allocate(values.size() * sizeof(T)).get();
    upload(copy, values.data(), values.size() * sizeof(T));
    return static_cast<const T*>(copy);
  }

  Buffer allocate(size_t bytes) override;

  std::string name() const override { return inner_.name(); }
  bool shares_host_memory() const override { return inner_.shares_host_memory(); }
  bool computes_in(Element element) const override { return inner_.computes_in(element); }
  Stager make_stager(size_t capacity) override { return inner_.make_stager(capacity); }
  size_t available_memory() const override { return inner_.available_memory(); }
  void upload(void* to, const void* from, size_t bytes) override { inner_.upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { inner_.download(to, from, bytes); }
  Program compile(std::span<const Operation> operations, const Timer& timer) override {
    return inner_.compile(operations, timer);
  }
  void run_once(const Operation& operation, const Allocator& scratch) override {
    inner_.run_once(operation, scratch);
  }
  double time(const std::function<void()>& work) override { return inner_.time(work); }

 private:
  Backend& inner_;
  std::vector<std::pair<Buffer, size_t>> buffers_;
};

}  // namespace ag::selftest
