// Finds the numbers beside the fields that could be data.scalars.
#pragma once

#include "data/volume_file.h"
#include "experiment/init_layout.h"

namespace ag {

// Each of them differs somewhere in the training data.
struct FoundScalars {
  std::vector<std::string> parameters;  // by their names or their group. Every file has these
  std::vector<std::string> others;      // which may as well be results
};

FoundScalars find_scalars(const DataLayout& layout, const Reading& reading);

}  // namespace ag
