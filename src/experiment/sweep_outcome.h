// Doing one run of a sweep, and what it leaves in its folder.
#pragma once

#include "device/device.h"
#include "experiment/sweep_data.h"

namespace ag {

struct RunOutcome {
  enum class Status { pending, failed, finished };

  Status status = Status::pending;
  std::map<std::string, double> figures;  // of the saved model's validation; those that are defined
  double seconds = 0;
  std::string error;
};

// Of all that a run writes in its folder.
std::vector<std::filesystem::path> run_file_names();

// Trains, or goes on training, in the run's folder within the sweep's `folder`. A failure is an outcome like
// any other, but a stop leaves none, and nor does data that has changed meanwhile. With `overwrite` it
// starts afresh, and a failure leaves the folder as it was.
RunOutcome do_run(const SweepPlan& plan, const SweepRun& run, SweepData& data,
                  const std::filesystem::path& folder, const DeviceOptions& device, bool overwrite,
                  const Context& context);

RunOutcome read_outcome(const SweepRun& run, const std::filesystem::path& folder);

}  // namespace ag
