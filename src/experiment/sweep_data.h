// What a sweep's runs read, known by its values: whether results are still those of this data, and whether
// the runs' scores can be compared at all.
#pragma once

#include "experiment/sweep_runs.h"
#include "storage/file_stamp.h"

namespace ag {

class SweepData {
 public:
  // Reads every file through, in each way that a run would, and refuses with all of the problems. Also
  // refuses settings that would be scored on different data or by different measures. The plan must outlive
  // this.
  SweepData(const SweepPlan& plan, size_t memory);

  // For each setting, a digest of its inputs, targets and masks, and of its start_from.
  const std::vector<uint64_t>& contents() const { return contents_; }

  // Every file that those come from.
  const std::map<std::filesystem::path, storage::FileStamp>& sources() const { return sources_; }

  // The names of the files that were modified, if any of the contents differ by now. The values are read
  // again only after a modification.
  std::vector<std::string> changed_files();

 private:
  const SweepPlan& plan_;
  size_t memory_;
  std::vector<uint64_t> contents_;
  std::map<std::filesystem::path, storage::FileStamp> sources_;
};

}  // namespace ag
