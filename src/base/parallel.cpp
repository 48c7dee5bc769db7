#include "base/parallel.h"

#include <atomic>
#include <exception>
#include <utility>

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
  const int threads = std::exchange(own_threads, 1);
  std::atomic<int64_t> first_failed = count;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t i = 0; i < count; ++i) {
    try {
      if (i < first_failed) body(i);
    } catch (...) {
#pragma omp critical(parallel_for_failure)
      if (i < first_failed) {
        first_failed = i;
        failure = std::current_exception();
      }
    }
  }
  own_threads = threads;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ag
