#pragma once

#include "compile/inference.h"
#include "device/feeder.h"
#include "metrics/metrics.h"
#include "report/pair_sample.h"
#include "report/slices.h"

namespace ag {

// Predicts one box of a volume again and again, with a runtime of its own, so that training is not touched.
class Preview {
 public:
  struct Limits {
    int64_t voxels;  // that the model runs on
    size_t bytes;
  };

  struct Result {
    Slices slices;
    Scores scores;                  // of the box
    std::vector<PairSample> pairs;  // for each regressed channel that is drawn
  };

  // The largest box around the volume's focus that is within the limits, or null if none is. The model and
  // the volume must outlive it.
  static std::unique_ptr<Preview> within_limits(const Model& model, const Volume& volume, Backend& backend,
                                                const Limits& limits);

  Preview(const Model& model, const Volume& volume, Backend& backend, const Extent& focus, const Box& box);

  // Whether the model sees all that it would in the whole volume. A long reach would leave no room for the
  // box.
  bool is_exact() const;

  Result run(std::span<const float> parameters);

 private:
  // Of the box, from the last run. `computed` is the part of the volume that its outputs cover.
  std::vector<int32_t> find_objects(const Box& window, const Box& computed);

  const Model& model_;
  const Volume& volume_;
  Box box_;
  Runtime runtime_;
  Tile tile_;
  Prediction prediction_;
  Feeder feeder_;
  Block window_;
  Slices blank_slices_;
};

}  // namespace ag
