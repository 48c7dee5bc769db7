#include "base/profiler.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

namespace ag {
namespace {

constexpr int kIdle = -1;
constexpr size_t kMostTraceEvents = 1 << 20;

thread_local int own_phase = kIdle;

class Recorder {
 public:
  explicit Recorder(bool with_trace) : most_events_(with_trace ? kMostTraceEvents : 0) {}

  // Returns the phase that the thread leaves.
  int switch_to(int phase) {
    thread_local double since = 0;
    advance();
    if (own_phase != kIdle) {
      --busy_.at(own_phase);
      trace(own_phase, since, profile.wall_seconds - since);
    }
    if (phase != kIdle) ++busy_.at(phase);
    since = profile.wall_seconds;
    return std::exchange(own_phase, phase);
  }

  void advance() {
    const double now = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    const double passed = now - std::exchange(profile.wall_seconds, now);
    const int threads = std::max(std::accumulate(busy_.begin(), busy_.end(), 0), 1);
    for (size_t i = 0; i < busy_.size(); ++i) profile.phase_seconds[i] += passed * busy_[i] / threads;
    profile.computing_thread_seconds += passed * busy_[static_cast<size_t>(Phase::computing)];
  }

  void trace(int name, double start, double seconds) {
    thread_local const int thread = threads_++;
    if (profile.trace.size() < most_events_) profile.trace.push_back({thread, name, start, seconds});
  }

  std::mutex mutex;
  Profile profile;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::array<int, kPhaseNames.size()> busy_{};
  size_t most_events_;
  int threads_ = 0;
};

// Set and cleared while there are no other threads.
std::unique_ptr<Recorder> recorder;

int switch_phase(int phase) {
  if (!recorder) return kIdle;
  const std::scoped_lock lock(recorder->mutex);
  return recorder->switch_to(phase);
}

}  // namespace

Busy::Busy(Phase phase) : outer_(switch_phase(static_cast<int>(phase))) {}
Busy::~Busy() { switch_phase(outer_); }

namespace profiler {

void start(bool with_trace) { recorder = std::make_unique<Recorder>(with_trace); }
bool is_on() { return recorder != nullptr; }

void set_lanes(int lanes) {
  if (recorder) recorder->profile.lanes = lanes;
}

int kernel_number(const std::string& name) {
  const std::scoped_lock lock(recorder->mutex);
  std::vector<KernelTime>& kernels = recorder->profile.kernels;
  const auto number = std::ranges::find(kernels, name, &KernelTime::name) - kernels.begin();
  if (number == std::ssize(kernels)) kernels.push_back({name});
  return static_cast<int>(number);
}

void add_kernels(std::span<const KernelRun> kernels, int runs) {
  const std::scoped_lock lock(recorder->mutex);
  // Those that draw a report are part of writing it.
  if (own_phase != static_cast<int>(Phase::computing)) return;
  recorder->advance();
  double start = recorder->profile.wall_seconds;
  for (const KernelRun& run : kernels) start -= run.seconds;
  for (const KernelRun& run : kernels) {
    KernelTime& total = recorder->profile.kernels[run.kernel];
    total.calls += runs;
    total.seconds += runs * run.seconds;
    total.flops += runs * run.flops;
    total.bytes += runs * run.bytes;
    recorder->trace(static_cast<int>(kPhaseNames.size()) + run.kernel, start, run.seconds);
    start += run.seconds;
  }
}

Profile stop() {
  recorder->advance();
  return std::move(std::exchange(recorder, nullptr)->profile);
}

}  // namespace profiler
}  // namespace ag
