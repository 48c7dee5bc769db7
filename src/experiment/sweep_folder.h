#pragma once

#include "base/atomic_file.h"
#include "base/log.h"
#include "experiment/sweep_data.h"

namespace ag {

// A sweep's folder, kept from other processes for as long as this lives.
class SweepFolder {
 public:
  // Names what has changed since a sweep last ran there, and refuses if the sweep would replace a file that
  // it reads. `overwrite` allows a folder that holds another program's files of the same names, which are set
  // aside.
  SweepFolder(const std::filesystem::path& folder, const SweepPlan& plan, const SweepData& data,
              bool overwrite, const Log& log);

 private:
  FileLock lock_;
};

}  // namespace ag
