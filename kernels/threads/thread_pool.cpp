#include "kernels/threads/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace ag {
namespace {

constexpr size_t kCacheLine = 64;

// Most waits within a step are shorter than the first. Until the second, a thread offers its core to any
// other that is ready to run. On an idle machine that returns at once, which saves the cost of being woken.
constexpr std::chrono::microseconds kSpinUntil{10};
constexpr std::chrono::microseconds kYieldUntil{500};

void pause_core() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Lets threads wait for a condition on atomic variables: by spinning, then yielding, then asleep.
class alignas(kCacheLine) Wakeup {
 public:
  template <class Condition>
  void wait(const Condition& holds) {
    for (const auto start = std::chrono::steady_clock::now(); !holds();) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited < kSpinUntil) {
        pause_core();
      } else if (waited < kYieldUntil) {
        std::this_thread::yield();
      } else {
        std::unique_lock lock(mutex_);
        // Set before each look at the condition, so that whoever makes it true afterwards sees a sleeper.
        for (has_sleepers_ = true; !holds(); has_sleepers_ = true) changed_.wait(lock);
      }
    }
  }

  // After the condition has changed. It makes no system call for a thread that has been woken already, and
  // is only waiting for a core.
  void notify() {
    if (!has_sleepers_) return;
    {
      const std::scoped_lock lock(mutex_);
      has_sleepers_ = false;
    }
    changed_.notify_all();
  }

 private:
  std::atomic<bool> has_sleepers_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

// Tasks are numbered on from one loop to the next, and no number is used twice. So a thread that lost
// its core, and comes back with an earlier loop's numbers, simply fails to claim them.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): counters that threads race for get a line each
class ThreadPool::State {
 public:
  explicit State(OpenMpParallel borrowed) : borrowed_(borrowed) {}

  ~State() {
    is_closed_ = true;
    started_.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  void run(int64_t tasks, int threads, LoopSchedule schedule, const Body& body) {
    while (!borrowed_ && std::ssize(workers_) + 1 < std::min<int64_t>(threads, tasks)) {
      workers_.emplace_back([this, thread = static_cast<int>(workers_.size()) + 1] { work(thread); });
    }
    body_ = &body;
    first_ = end_;
    threads_.store(threads, std::memory_order_relaxed);
    schedule_.store(schedule, std::memory_order_relaxed);
    const int64_t end = end_ = first_ + tasks;
    if (borrowed_) return run_on_borrowed_threads(threads);
    started_.notify();
    take_tasks(0);
    finished_.wait([&] { return done_ == end; });
  }

 private:
  // On all of them even for fewer tasks, since libgomp ends the threads that a smaller team leaves out.
  void run_on_borrowed_threads(int threads) {
    arrived_ = 0;
    const auto join = [](void* data) {
      auto* state = static_cast<State*>(data);
      state->take_tasks(state->arrived_++);
    };
    borrowed_(join, this, static_cast<unsigned>(threads), 0);
  }

  void work(int thread) {
    while (!is_closed_) {
      const int64_t seen = end_;
      take_tasks(thread);
      started_.wait([&] { return end_ != seen || is_closed_; });
    }
  }

  void take_tasks(int thread) {
    const int64_t end = end_;
    const int threads = threads_;
    const bool is_guided = schedule_ == LoopSchedule::guided;
    for (int64_t begin = next_; begin < end && thread < threads;) {
      const int64_t count = is_guided ? (end - begin + threads - 1) / threads : 1;
      if (!next_.compare_exchange_weak(begin, begin + count)) continue;
      // The loop cannot end before these tasks have, so the body is still its own.
      (*body_)(begin - first_, begin - first_ + count, thread);
      if ((done_ += count) == end && thread > 0) finished_.notify();
      begin = next_;
    }
  }

  Wakeup started_;
  Wakeup finished_;

  // Of the present loop. Storing `end_` publishes the rest.
  alignas(kCacheLine) std::atomic<int64_t> end_ = 0;
  int64_t first_ = 0;
  const Body* body_ = nullptr;
  std::atomic<int> threads_ = 1;
  std::atomic<LoopSchedule> schedule_ = LoopSchedule::single;

  std::atomic<bool> is_closed_ = false;
  std::vector<std::thread> workers_;
  OpenMpParallel borrowed_;
  std::atomic<int> arrived_ = 0;  // of the borrowed threads, which are numbered as they come

  alignas(kCacheLine) std::atomic<int64_t> next_ = 0;
  alignas(kCacheLine) std::atomic<int64_t> done_ = 0;
};

ThreadPool::ThreadPool(OpenMpParallel borrowed) : state_(std::make_unique<State>(borrowed)) {}
ThreadPool::~ThreadPool() = default;

void ThreadPool::run(int64_t tasks, int threads, LoopSchedule schedule, const Body& body) {
  if (tasks > 1 && threads > 1) return state_->run(tasks, threads, schedule, body);
  body(0, tasks, 0);
}

}  // namespace ag
