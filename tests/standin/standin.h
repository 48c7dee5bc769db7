// Runs CUDA code on the host, as unkindly as CUDA's rules allow.
//
// Threads   Each is a fibre that runs alone until it must wait. Whole warps run as far ahead as they can,
//           in a chosen order, so a missing barrier changes the result.
// Memory    Shared and device memory start as NaN, and ASan sees their bounds. The host faults if it touches
//           device memory.
// Streams   Work waits until the host or another stream needs it; in reverse order, copy streams run at once.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>

namespace standin {

enum class Order { forward, reverse };

// Programs take these from ANISOGRID_STANDIN_ORDER, _MEMORY, _MAJOR and _FAULTY.
struct Settings {
  Order order = Order::forward;
  size_t memory = size_t{1} << 30U;
  int major = 9;                // 7 also has little shared memory
  std::string removed_barrier;  // as "file:line"
  bool faulty = false;          // shuffles and reductions go wrong
};

Settings& settings();

// What has happened so far.
struct Record {
  std::set<std::string> barriers;
  int host_waits = 0;
  int allocations = 0;
  int graph_launches = 0;
};

Record& record();

// Aborts with the message.
void require(bool holds, const char* otherwise);

void block_barrier(const char* file, int line);

// Waits for an aligned group of `threads`, and returns what each of them gave.
const double* exchange(double value, unsigned threads);

void run_block(unsigned threads, size_t shared_bytes, const std::function<void()>& thread);

inline constexpr size_t kMostSharedBytes = size_t{227} << 10U;

}  // namespace standin
