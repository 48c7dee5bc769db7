#pragma once

#include "base/atomic_file.h"
#include "experiment/sweep_runs.h"

namespace ag {

// A sweep's folder, kept from other processes for as long as this lives.
class SweepFolder {
 public:
  // Names what has changed since a sweep last ran there. `overwrite` removes what the plan's runs have left,
  // and allows a folder that holds another program's files of the same names.
  SweepFolder(const std::filesystem::path& folder, const SweepPlan& plan, bool overwrite);

 private:
  FileLock lock_;
};

}  // namespace ag
