// Doing one run of a sweep, and what it leaves in its folder.
#pragma once

#include "engine/device.h"
#include "experiment/sweep_runs.h"

namespace ag {

struct RunOutcome {
  enum class Status { pending, failed, finished };

  Status status = Status::pending;
  std::map<std::string, double> figures;  // of the saved model's validation; those that are defined
  double seconds = 0;
  std::string error;
};

// Trains, or goes on training, in the run's folder within the sweep's `folder`. A failure is an outcome like
// any other, but a signal leaves none.
RunOutcome do_run(const SweepPlan& plan, const SweepRun& run, const std::filesystem::path& folder,
                  const DeviceOptions& device);

RunOutcome read_outcome(const SweepRun& run, const std::filesystem::path& folder);

}  // namespace ag
