#pragma once
#pragma GCC system_header

#include <cub/warp/warp_reduce.cuh>

namespace cub {

template <class T, int kThreads>
using BlockReduce = WarpReduce<T, kThreads>;

}  // namespace cub
