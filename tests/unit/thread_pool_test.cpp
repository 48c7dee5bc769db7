#include "kernels/threads/thread_pool.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "support.h"

namespace ag::test {
namespace {

TEST_CASE("a thread pool runs each task once, and no two at a time under one thread number") {
  constexpr int kMostThreads = 6;
  ThreadPool pool;
  Random random{0};
  for (int loop = 0; loop < 3000; ++loop) {
    const int threads = 1 + random.below(kMostThreads);
    std::vector<int> runs(random.below(40));
    std::array<std::atomic<int>, kMostThreads> inside{};
    std::atomic<int> faults = 0;
    pool.run(std::ssize(runs), threads, random.pick({LoopSchedule::single, LoopSchedule::guided}),
             [&](int64_t begin, int64_t end, int thread) {
               if (thread >= threads || ++inside.at(thread) > 1) ++faults;
               for (int64_t task = begin; task < end; ++task) ++runs.at(task);
               if (loop % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
               --inside.at(thread);
             });
    REQUIRE(faults == 0);
    REQUIRE(std::ranges::count(runs, 1) == std::ssize(runs));
  }
}

// Each task waits for all the others, so the loop ends only if every thread takes one.
TEST_CASE("a thread pool wakes its sleeping threads for the next loop") {
  constexpr int kThreads = 4;
  ThreadPool pool;
  for (int loop = 0; loop < 5; ++loop) {
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    pool.run(kThreads, kThreads, LoopSchedule::single,
             [&](int64_t /*begin*/, int64_t /*end*/, int /*thread*/) {
               ++arrived;
               while (arrived < kThreads && std::chrono::steady_clock::now() < deadline)
                 std::this_thread::yield();
               if (arrived == kThreads) ++met;
             });
    REQUIRE(met == kThreads);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace
}  // namespace ag::test
