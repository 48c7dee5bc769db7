// The memory of the arrays that a caller is given. The first touch of new memory costs more than writing it
// does, so the arrays that the caller lets go of are used again.
#pragma once

#include <list>
#include <memory>
#include <mutex>

namespace ag::storage {

// Any thread may use it, and its arrays may outlive it.
class SpareArrays : public std::enable_shared_from_this<SpareArrays> {
 public:
  // It keeps nothing until it has a capacity, or unless a shared_ptr owns it.
  void set_capacity(size_t bytes);

  // With any values.
  std::shared_ptr<std::byte> take(size_t bytes);

 private:
  struct Array {
    std::unique_ptr<std::byte, void (*)(void*)> values;
    size_t bytes;
  };

  static Array allocate(size_t bytes);
  void keep(Array array);

  std::mutex mutex_;  // guards all that follows
  size_t capacity_ = 0;
  std::list<Array> spare_;  // the latest first
};

}  // namespace ag::storage
