#include "device/profile.h"

namespace ag {
namespace {

double best_rate(Backend& backend, const RoofTest& test) {
  constexpr int kTries = 5;
  double seconds = INFINITY;
  for (int i = 0; i < kTries; ++i) seconds = std::min(seconds, backend.time(test.run));
  return test.amount / seconds;
}

}  // namespace

Roofs measure_roofs(Backend& backend) {
  const RoofTests tests = backend.roof_tests();
  return {best_rate(backend, tests.arithmetic), best_rate(backend, tests.copy)};
}

ProfileTable tabulate(const Profile& profile, const Device& device) {
  ProfileTable table{.wall_seconds = profile.wall_seconds, .roofs = measure_roofs(device.backend())};
  double kernel_seconds = 0;
  for (const KernelTime& kernel : profile.kernels) kernel_seconds += kernel.seconds;
  double rest = profile.wall_seconds;
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    double seconds = profile.phase_seconds[phase];
    rest -= seconds;
    // A GPU also runs while the host is in another phase.
    const double share = seconds / std::max(profile.computing_thread_seconds, kernel_seconds);
    for (const KernelTime& kernel : profile.kernels) {
      if (phase != static_cast<size_t>(Phase::computing) || kernel.calls == 0) continue;
      const double pace = profile.lanes / kernel.seconds;
      table.rows.push_back({kPhaseNames.at(phase), kernel.name, kernel.seconds * share, kernel.calls,
                            kernel.flops > 0 ? kernel.flops * pace : NAN,
                            kernel.bytes > 0 ? kernel.bytes * pace : NAN});
      seconds -= kernel.seconds * share;
    }
    table.rows.push_back({.phase = kPhaseNames.at(phase), .seconds = std::max(seconds, 0.0)});
  }
  table.rows.push_back({.phase = "other", .seconds = std::max(rest, 0.0)});
  return table;
}

}  // namespace ag
