// Records where a call's time goes.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/stopwatch.h"

namespace ag {

enum class Phase { planning, reading, computing, writing };
inline constexpr std::array kPhaseNames{"planning", "reading", "computing", "writing"};

struct KernelTime {
  std::string name;
  double calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
};

struct TraceEvent {
  int thread;
  int name;  // a phase, or after those a kernel
  double start;
  double seconds;
};

// Each moment is split evenly among the threads that are busy then, so the phases and the rest make up the
// wall time.
struct Profile {
  double wall_seconds = 0;
  std::array<double, kPhaseNames.size()> phase_seconds{};
  double computing_thread_seconds = 0;  // not split
  int lanes = 1;                        // back ends that share the device, each with its own threads
  std::vector<KernelTime> kernels;
  std::vector<TraceEvent> trace;
};

// Its clock starts when it is made. Any thread may use it.
class Profiler {
 public:
  struct KernelRun {
    int kernel;
    double seconds;
    double flops;
    double bytes;
  };

  explicit Profiler(bool with_trace);

  // Moves the calling thread into a phase, or out of all, and returns the one that it was in.
  std::optional<Phase> enter(std::optional<Phase> phase);

  void set_lanes(int lanes);

  // Kernels of one name share a number.
  int kernel_number(const std::string& name);

  // The kernels ran in this order and have just ended. Their times stand for `runs` such runs.
  void add_kernels(std::span<const KernelRun> kernels, int runs);

  // Hands over all that has been recorded.
  Profile finish();

 private:
  struct ThreadState {
    int number;
    std::optional<Phase> phase;
    double since = 0;
  };

  ThreadState& own_state();
  void advance();
  void trace(const TraceEvent& event);

  Stopwatch clock_;
  size_t most_events_;
  std::mutex mutex_;  // over all that follows
  Profile profile_;
  std::array<int, kPhaseNames.size()> threads_in_phase_{};
  std::map<std::thread::id, ThreadState> threads_;
};

// While it lives, its thread's time counts towards a phase, in place of any outer scope's. With a null
// profiler it does nothing.
class ProfileScope {
 public:
  ProfileScope(Profiler* profiler, Phase phase)
      : profiler_(profiler), outer_(profiler ? profiler->enter(phase) : std::nullopt) {}
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;
  ~ProfileScope() {
    if (profiler_) profiler_->enter(outer_);
  }

 private:
  Profiler* profiler_;
  std::optional<Phase> outer_;
};

}  // namespace ag
