// Host memory that is used again instead of being freed.
//
// malloc takes each large block straight from the system and gives it straight back, so every tensor of every
// step would start with a page fault for each 4 kB. Those take longer than the layer that fills the tensor.
#pragma once

#include "kernels/api/backend.h"

namespace ag::eager {

// Any thread may use it, and its blocks may outlive it. With those that it keeps, it never holds over one and
// a half times the most that has been in use at once.
class MemoryCache {
 public:
  MemoryCache();

  Buffer allocate(size_t bytes);

  size_t idle_bytes() const;

  // Frees the idle blocks, and forgets how much has been in use.
  void clear();

 private:
  struct Blocks;
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace ag::eager
