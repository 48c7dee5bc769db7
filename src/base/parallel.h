// Host work that is shared out over cores: reading, converting and compressing.
#pragma once

#include <cstdint>
#include <functional>

namespace ag {

// How many threads parallel_for uses when this thread calls it. Each thread starts with 1.
int host_threads();
void set_host_threads(int threads);

// Calls body(i) for each i below `count`. A loop within a shared-out loop stays on its thread. If calls
// throw, the lowest one's exception is rethrown, and later calls may be left out.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

}  // namespace ag
