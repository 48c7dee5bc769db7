#pragma once

#include "engine/feeder.h"
#include "engine/inputs.h"
#include "engine/metrics.h"
#include "engine/tiled_plan.h"

namespace ag {

// Scores prepared volumes, tile by tile.
class Scorer {
 public:
  Scorer(Runtime& runtime, const TiledPlan& plan, Task task, const Tensor& weights);

  FileSums start(const Volume& volume) const;
  Tallies tally(Feeder& feeder, const Volume& volume);

 private:
  Tiling tiling_;
  Task task_;
  Scoring scoring_;
};

Evaluation evaluate(const ModelRequest& request);

}  // namespace ag
