// Where a command's time goes. Until it is started, every call here returns at once.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

namespace ag {

enum class Phase { planning, reading, computing, writing };
inline constexpr std::array kPhaseNames{"planning", "reading", "computing", "writing"};

// Marks this thread as busy with a phase, in place of any that it was busy with.
class Busy {
 public:
  explicit Busy(Phase phase);
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy();

 private:
  int outer_;
};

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

namespace profiler {

void start(bool with_trace);
bool is_on();
void set_lanes(int lanes);

// Kernels of one name share a number.
int kernel_number(const std::string& name);

struct KernelRun {
  int kernel;
  double seconds;
  double flops;
  double bytes;
};

// They ran in this order and have just ended, and they stand for so many runs.
void add_kernels(std::span<const KernelRun> kernels, int runs);

Profile stop();

}  // namespace profiler
}  // namespace ag
