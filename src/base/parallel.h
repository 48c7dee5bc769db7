// Host work that is shared out over cores: reading, converting and compressing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ag {

class ThreadPool;

// While one lives, the parallel loops that its thread starts use that many threads. Without one they use only
// the calling thread. Scopes nest, and the outermost owns the extra threads, so none outlives it.
class ThreadScope {
 public:
  // If it is given a pool, the extra threads are that pool's.
  explicit ThreadScope(int threads, ThreadPool* pool = nullptr);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

  int threads() const { return threads_; }
  ThreadPool& pool();

 private:
  int threads_;
  ThreadScope* outer_;
  ThreadPool* given_pool_;
  std::unique_ptr<ThreadPool> pool_;
};

// How many threads parallel_for uses when this thread calls it.
int host_threads();

// Calls body(i) for each i below `count`. A loop within a shared-out loop stays on its thread. If calls
// throw, the lowest one's exception is rethrown, and later calls may be left out.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

}  // namespace ag
