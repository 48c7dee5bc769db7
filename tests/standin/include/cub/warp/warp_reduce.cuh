#pragma once
#pragma GCC system_header

#include <cuda_runtime.h>

#include <limits>
#include <numeric>

namespace cub {

template <class T, int kThreads>
struct WarpReduce {
  struct TempStorage {};

  explicit WarpReduce(TempStorage&) {}

  // As in CUB, only the first thread gets the sum.
  T Sum(T value) {
    const double* values = standin::exchange(value, kThreads);
    return threadIdx.x % kThreads == 0 ? static_cast<T>(std::accumulate(values, values + kThreads, 0.0))
                                       : std::numeric_limits<T>::quiet_NaN();
  }
};

}  // namespace cub
