#include "base/profiler.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ag {
namespace {

constexpr size_t kMostTraceEvents = 1 << 20;

}  // namespace

Profiler::Profiler(bool with_trace) : most_events_(with_trace ? kMostTraceEvents : 0) {}

std::optional<Phase> Profiler::enter(std::optional<Phase> phase) {
  const std::scoped_lock lock(mutex_);
  advance();
  ThreadState& own = own_state();
  if (own.phase) {
    --threads_in_phase_.at(static_cast<size_t>(*own.phase));
    trace({own.number, static_cast<int>(*own.phase), own.since, profile_.wall_seconds - own.since});
  }
  if (phase) ++threads_in_phase_.at(static_cast<size_t>(*phase));
  own.since = profile_.wall_seconds;
  return std::exchange(own.phase, phase);
}

void Profiler::set_lanes(int lanes) {
  const std::scoped_lock lock(mutex_);
  profile_.lanes = lanes;
}

int Profiler::kernel_number(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::vector<KernelTime>& kernels = profile_.kernels;
  const auto number = std::ranges::find(kernels, name, &KernelTime::name) - kernels.begin();
  if (number == std::ssize(kernels)) kernels.push_back({name});
  return static_cast<int>(number);
}

void Profiler::add_kernels(std::span<const KernelRun> kernels, int runs) {
  const std::scoped_lock lock(mutex_);
  const ThreadState& own = own_state();
  // The time of a kernel that runs in another phase is already counted as part of that phase.
  if (own.phase != Phase::computing) return;
  advance();
  double start = profile_.wall_seconds;
  for (const KernelRun& run : kernels) start -= run.seconds;
  for (const KernelRun& run : kernels) {
    KernelTime& total = profile_.kernels[run.kernel];
    total.calls += runs;
    total.seconds += runs * run.seconds;
    total.flops += runs * run.flops;
    total.bytes += runs * run.bytes;
    trace({own.number, static_cast<int>(kPhaseNames.size()) + run.kernel, start, run.seconds});
    start += run.seconds;
  }
}

Profile Profiler::finish() {
  const std::scoped_lock lock(mutex_);
  advance();
  return std::move(profile_);
}

Profiler::ThreadState& Profiler::own_state() {
  const ThreadState fresh{.number = static_cast<int>(threads_.size())};
  return threads_.try_emplace(std::this_thread::get_id(), fresh).first->second;
}

// Shares the time since the last call among the phases that threads are in.
void Profiler::advance() {
  const double now = clock_.seconds();
  const double passed = now - std::exchange(profile_.wall_seconds, now);
  const int threads = std::max(std::accumulate(threads_in_phase_.begin(), threads_in_phase_.end(), 0), 1);
  for (size_t i = 0; i < threads_in_phase_.size(); ++i)
    profile_.phase_seconds[i] += passed * threads_in_phase_[i] / threads;
  profile_.computing_thread_seconds += passed * threads_in_phase_[static_cast<size_t>(Phase::computing)];
}

void Profiler::trace(const TraceEvent& event) {
  if (profile_.trace.size() < most_events_) profile_.trace.push_back(event);
}

}  // namespace ag
