// Asynchronous copies into shared memory. Each happens as late as it may, and until then its place holds NaN.
#pragma once
#pragma GCC system_header

#include <cuda_runtime.h>

#include <cstring>
#include <vector>

namespace standin {

struct PendingCopy {
  void* to;
  const void* from;
  size_t bytes;
};

inline std::vector<PendingCopy> pending_copies[1024];  // of each thread

}  // namespace standin

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  standin::require((bytes == 4 || bytes == 8 || bytes == 16) &&
                       (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes == 0,
                   "an asynchronous copy of a wrong size or alignment");
  std::memset(to, 0xFF, bytes);
  standin::pending_copies[threadIdx.x].push_back({to, from, bytes});
}

inline void __pipeline_commit() {}

inline void __pipeline_wait_prior(size_t /*batches*/) {
  for (const auto& [to, from, bytes] : standin::pending_copies[threadIdx.x]) std::memcpy(to, from, bytes);
  standin::pending_copies[threadIdx.x].clear();
}
