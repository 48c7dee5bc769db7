#pragma once

#include <unistd.h>

#include <map>
#include <mutex>

#include "eager/executor.h"
#include "kernels/threads/thread_pool.h"

namespace ag::eager {

// Where a call computes.
struct Place {
  std::optional<int> gpu;
  void* stream = nullptr;  // on a GPU: the caller's cudaStream_t
  int threads = 1;         // on the CPU
};

// Executors, with their back ends' scratch memory, from one call to the next. Any thread may use it. Calls
// that overlap each get their own.
class ExecutorPool {
 public:
  // Given the caller's OpenMP runtime, loops run on its threads.
  explicit ExecutorPool(OpenMpParallel borrowed = nullptr) : borrowed_(borrowed) {}
  ExecutorPool(const ExecutorPool&) = delete;
  ExecutorPool& operator=(const ExecutorPool&) = delete;
  ~ExecutorPool() { clear(); }

  // For this thread, until it is released. Refuses a GPU that this build cannot use.
  std::shared_ptr<Executor> lend(const Place& place);

  // Ends the executors that are not in use.
  void clear();

 private:
  using Key = std::pair<std::optional<int>, int>;  // the GPU, or the CPU's threads

  std::unique_ptr<Executor> take_idle(const Key& key);
  void abandon_if_forked();

  OpenMpParallel borrowed_;
  std::mutex mutex_;
  std::multimap<Key, std::unique_ptr<Executor>> idle_;
  pid_t process_ = getpid();
};

}  // namespace ag::eager
