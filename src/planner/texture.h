// How the target and the input vary from voxel to voxel, as seen in a few boxes of the training data.
#pragma once

#include "model/model_file.h"

namespace ag {

// In a structure that is this many voxels thick, few lie on the surface, so a coarser look at it costs
// little.
inline constexpr double kThick = 8;

struct Texture {
  // Along each axis, how many times longer the runs of the thinnest class are than those of noise would be.
  // For a small class that is their length in voxels. A target of values has runs above and below its mean.
  std::array<double, 3> thickness{INFINITY, INFINITY, INFINITY};
  AxisFlags is_sure{true, true,
                    true};  // not if a class is too rare, or too sparsely labelled, to be measured

  // How much a class's surroundings differ between the two ways along an axis, and between the two axes other
  // than it. Labels are compared by their shares, and inputs in standard deviations. A target of values is
  // taken as three classes: low, middling and high.
  std::array<double, 3> lopsidedness{};
  std::array<double, 3> anisotropy{};

  // To regress: the largest share of the target's variance that one input channel explains at the same voxel.
  double explained = 0;

  // To regress: the share of neighbouring voxels whose targets are equal.
  double flat = 0;
};

// The volumes must have been surveyed and scaled. Reads a few million voxels at most.
Texture texture_of(const Model& model, std::span<const Volume> volumes);

// Of all the voxels that have a target.
std::map<int64_t, double> label_shares(std::span<const Volume> volumes);

// The indices of up to `most` of the volumes that have a target, evenly spread.
std::vector<size_t> spread_over(std::span<const Volume> volumes, size_t most);

// A box of at most so many voxels that lies within the mask's, around a voxel of the class whose turn it is.
Box box_to_examine(const Volume& volume, const Config& config, size_t turn, int64_t most_voxels);

}  // namespace ag
