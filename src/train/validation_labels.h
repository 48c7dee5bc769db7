// The labels that a model predicted for validation volumes, set against the true ones, so that any clean-up
// can be scored without running the model again.
#pragma once

#include "data/clean_up.h"
#include "data/tiles.h"
#include "metrics/metrics.h"
#include "model/model_file.h"

namespace ag {

// For each validation volume, its tiles' runs of class indices but the background's.
using PredictedLabels = std::vector<std::vector<PackedRuns>>;

// The components of one volume that training will hold. It is fixed, so that `memory` changes no choice.
inline constexpr size_t kMostComponentBytes = size_t{256} << 20U;

// Of the kept part of a tile, given the class indices of its window. The tile counts from `origin` in its
// volume.
PackedRuns kept_labels(std::span<const float> indices, const Tile& tile, const Extent& origin,
                       int background);

// Those of all ranks, which must call this together.
PredictedLabels gather_labels(const PredictedLabels& own, const Ranks& ranks);

class ValidationLabels {
 public:
  // Reads the volumes' targets. Throws TooManyComponents past kMostComponentBytes.
  ValidationLabels(const Model& model, std::span<const Volume> volumes, PredictedLabels predicted);

  Evaluation score(const ComponentRule& rule) const;

  // By class index, how many components `rule` drops and `base` does not, of those that are mostly wrong.
  std::vector<int> false_components(const ComponentRule& rule, const ComponentRule& base) const;

 private:
  struct Compared {
    Compared(const Model& model, const Volume& volume, std::vector<PackedRuns> tiles);

    VolumeSums sums;  // without tallies
    std::optional<ClassComponents> components;
    std::vector<int64_t> true_voxels;                     // by class index
    std::map<std::pair<int64_t, int>, int64_t> overlaps;  // voxels, by component and true class
  };

  const Model& model_;
  std::vector<std::optional<Compared>> volumes_;
};

}  // namespace ag
