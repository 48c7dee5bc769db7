// From sums over voxels to the figures that users read. A figure that is not defined is NaN.
#pragma once

#include <cmath>

#include "data/normalize.h"
#include "model/inference.h"

namespace ag {

struct ClassScores {
  int64_t label;
  double voxels;  // that truly have it
  double dice;
  double iou;
};

struct ChannelScores {
  double rmse;
  double mae;
  double r2;
};

struct Scores {
  std::string name;
  double voxels = 0;

  // To classify.
  double accuracy = NAN;
  double mean_dice = NAN;
  double mean_iou = NAN;
  std::vector<ClassScores> classes;
  std::vector<uint64_t> confusion;

  // To regress, in the file's units.
  ChannelScores mean{NAN, NAN, NAN};
  std::vector<ChannelScores> channels;

  // Lower is better: the negated mean Dice, or the mean squared error as the loss sees it.
  double badness = NAN;
};

// All that is needed to score one file.
struct FileSums {
  std::string name;
  Tallies tallies;
  std::vector<Moments> targets;  // to regress
};

struct Evaluation {
  std::vector<Scores> files;
  Scores overall;  // Dice and IoU are means over files; all else is pooled over voxels
};

Evaluation evaluation_of(std::span<const FileSums> files, const DataConfig& data,
                         const Scaling& target_scaling);

}  // namespace ag
