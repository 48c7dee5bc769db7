// What the operating system lets this process use.
#pragma once

#include <cstddef>

namespace ag::cpu {

// The cores that this process may use, given its affinity, OMP_NUM_THREADS and its cgroup's CPU quota.
int usable_cores();

// Physical memory, or the cgroup's limit where that is less.
size_t usable_memory();

}  // namespace ag::cpu
