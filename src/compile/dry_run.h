// Builds plans on a back end that only counts. Nothing is allocated or run.
#pragma once

#include "compile/runtime.h"

namespace ag {

struct DryRun {
  size_t bytes = 0;                          // that the runtime would hold
  std::vector<PlannedOperation> operations;  // of all programs, in the order in which they were compiled
};

// Calls `build` with a fresh runtime.
DryRun dry_run(const Network& network, Element element, const std::function<void(Runtime&)>& build);

// Only its bytes.
size_t memory_needed(const Network& network, Element element, const std::function<void(Runtime&)>& build);

}  // namespace ag
