// What normalize = "robust" does about fill values and hot voxels in the targets of a regression.
#pragma once

#include "data/volume.h"

namespace ag {

// One channel of the training targets, without its hot voxels.
struct TrustedTarget {
  Moments moments;
  Range bounds{-INFINITY, INFINITY};  // in the file's units
  std::vector<std::string> hot_volumes;
};

// Of volumes that were surveyed with distributions. The bounds leave room for the validation volumes' values.
std::vector<TrustedTarget> trusted_targets(std::span<const Volume> train, std::span<const Volume> validation,
                                           bool is_forecast);

// Refuses a target that seems to hold a fill value which its file does not declare.
void require_no_undeclared_fill(const Volume& volume);

}  // namespace ag
