// What the operating system lets this process use.
#pragma once

#include <cstddef>

namespace ag::cpu {

// The cores that this process may use, given its affinity, OMP_NUM_THREADS and its cgroup's CPU quota.
// Several processes may share the cores, and the cgroup's quota.
int usable_cores(int core_sharers, int quota_sharers);

// Physical memory, or the cgroup's limit where that is less.
size_t usable_memory();

}  // namespace ag::cpu
