#include "base/parallel.h"

#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "kernels/threads/thread_pool.h"

namespace ag {
namespace {

thread_local int own_threads = 1;

}  // namespace

int host_threads() { return own_threads; }
void set_host_threads(int threads) { own_threads = threads; }

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  if (count == 1 || own_threads == 1) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  thread_local ThreadPool pool;
  const int threads = std::exchange(own_threads, 1);
  std::atomic<int64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  pool.run(count, threads, LoopSchedule::single, [&](int64_t begin, int64_t end, int /*thread*/) {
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
  own_threads = threads;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ag
