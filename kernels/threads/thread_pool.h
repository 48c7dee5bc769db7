// Parallel loops that stay fast when other programs use the same cores.
//
// OpenMP's loops do not: each one waits for every thread of its team, even one that has no core just then,
// and the waiting threads spin for milliseconds on the cores that it needs. Here a loop is over as soon as
// its tasks are, whichever threads ran them, and a thread that has waited for some microseconds gives up its
// core.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ag {

// How many tasks a thread takes at a time.
enum class LoopSchedule {
  single,  // one, for tasks that are long or uneven
  guided,  // its share of those that are left, so that neighbouring tasks tend to use the same core's cache
};

// GOMP_parallel, which the OpenMP runtimes of GCC, LLVM and Intel all export. It calls work(data) on each
// thread of a team, the caller among them, and returns when all have finished.
using OpenMpParallel = void (*)(void (*work)(void*), void* data, unsigned threads, unsigned flags);

class ThreadPool {
 public:
  // Runs the tasks from `begin` up to `end`, and must not throw. No two run at once with one `thread`.
  using Body = std::function<void(int64_t begin, int64_t end, int thread)>;

  // Between another library's OpenMP loops, its spinning threads would take the cores from the pool's own.
  // Given that library's runtime, the pool starts none, and runs its loops on those threads.
  explicit ThreadPool(OpenMpParallel borrowed = nullptr);
  ~ThreadPool();

  // Runs all tasks on at most `threads` threads, of which the caller is one. The others are started when they
  // are first needed. One loop runs at a time, so a body must not use its own pool.
  void run(int64_t tasks, int threads, LoopSchedule schedule, const Body& body);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ag
