// data.scalars: inputs that have one number for a whole volume.
#pragma once

#include "data/timeline.h"
#include "storage/container.h"

namespace ag {

// What a file's fields have settled.
struct SampleLayout {
  int samples = 0;  // 0 without that axis, and likewise
  int steps = 0;
  std::span<const std::string> groups;
  const Timeline& timeline;
  std::string first_input;  // as the config has it
};

class Scalar {
 public:
  // From a dataset, or else from an attribute of the sample's group, of the first input or of the file.
  // Refuses one that is absent, or that has not one number in all, or one for each sample, step or both.
  Scalar(const storage::Container& file, const std::string& name, const SampleLayout& layout,
         storage::BlockCache& cache);

  // By the stored order of the steps. NaN past the last, unless it is the same at all.
  double at(const Frame& frame) const;

  bool changes_in_time() const {
    return std::ranges::any_of(values_, [](const std::vector<double>& steps) { return steps.size() > 1; });
  }

 private:
  std::vector<std::vector<double>> values_;  // for one sample or each, and in that for one step or each
};

}  // namespace ag
