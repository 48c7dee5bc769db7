// The values that the members of an ensemble, or one model, predict for a tile, once their Coding is undone.
#pragma once

#include "predict/predictor.h"

namespace ag {

class MemberValues {
 public:
  explicit MemberValues(bool with_spread) : with_spread_(with_spread) {}

  // What it takes, and what the spread does, for each voxel of a tile.
  static size_t voxel_bytes(const Model& model);

  // `outputs` are the member's own. In a rollout, this keeps its values for the later steps, and refuses them
  // if they have grown without bound.
  void add(const Model& model, const Volume& volume, TileResult& outputs);

  // Sets the planes to the members' mean, and the spread to their standard deviation, in the result's units.
  void finish(TileResult& result) const;

 private:
  bool with_spread_;
  int members_ = 0;
  std::vector<double> means_;
  std::vector<double> squares_;  // summed, around the mean
};

}  // namespace ag
