// Opens and samples the data, to settle what the names do not tell.
#pragma once

#include "experiment/init_decades.h"
#include "experiment/init_layout.h"
#include "experiment/init_sample.h"

namespace ag {

struct Findings {
  // The layout's, with the task, axes, validation and normalisation. Classes are there only if all
  // values were read.
  Config config;
  std::string axes;  // as the first input is read, and where they come from
  std::string axes_source;
  int inputs = 0;
  Extent smallest{};
  Extent largest{};
  std::optional<Spacing> spacing;  // the files'
  std::string held_out;            // what validation_fraction takes, in words
  std::string unfit_mask;          // a dataset that has a mask's name but cannot be one
  int samples = 0;                 // in the first file, or 0 without that axis, and likewise
  int steps = 0;
  std::vector<std::string> possible_scalars;
  std::optional<DecadeSpan> decades;  // if that is why the logarithm is taken
  TargetSample sample;
};

// Refuses files that cannot be trained on, and a target that could mean several things.
Findings examine(const DataLayout& layout, const Log& log);

}  // namespace ag
