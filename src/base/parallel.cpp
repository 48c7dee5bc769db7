#include "base/parallel.h"

#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "kernels/threads/thread_pool.h"

namespace ag {
namespace {

// It points into this thread's own stack, so calls on other threads share nothing through it.
thread_local ThreadScope* innermost_scope = nullptr;

}  // namespace

ThreadScope::ThreadScope(int threads, ThreadPool* pool)
    : threads_(threads), outer_(std::exchange(innermost_scope, this)), given_pool_(pool) {}
ThreadScope::~ThreadScope() { innermost_scope = outer_; }

ThreadPool& ThreadScope::pool() {
  if (given_pool_) return *given_pool_;
  if (outer_) return outer_->pool();
  if (!pool_) pool_ = std::make_unique<ThreadPool>();
  return *pool_;
}

int host_threads() { return innermost_scope ? innermost_scope->threads() : 1; }

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  const int threads = host_threads();
  if (count == 1 || threads == 1) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  ThreadScope inner_loops(1);
  std::atomic<int64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  inner_loops.pool().run(count, threads, LoopSchedule::single,
                         [&](int64_t begin, int64_t end, int /*thread*/) {
                           for (int64_t i = begin; i < end && i < first_failed; ++i) {
                             try {
                               body(i);
                             } catch (...) {
                               const std::scoped_lock lock(mutex);
                               if (i > first_failed) return;
                               first_failed = i;
                               failure = std::current_exception();
                             }
                           }
                         });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ag
