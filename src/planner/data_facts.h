// What the planner knows of the training data.
#pragma once

#include "planner/texture.h"

namespace ag {

// Lengths are in voxels of the grid that the model works on.
struct DataFacts {
  // The same data on a grid that is coarser by these factors.
  DataFacts coarsened(const Extent& factor) const;

  // As in denoising or a short forecast.
  bool follows_input(const Config& config) const { return texture.explained > 0.5 || config.data.lead > 0; }

  int inputs = 0;
  int signed_inputs = 0;  // channels with values both above and below zero
  int outputs = 0;
  std::optional<Spacing> spacing;
  Extent typical{};          // the median extent of the box that holds a volume's mask
  Extent largest{};          // on each axis
  bool has_margins = false;  // whether most masks leave room before them, on some axis
  double voxels = 0;         // within those boxes, over all volumes
  double rarest = 1;         // the share of the labelled voxels that the rarest class has
  double farthest = 0;       // to regress: how many standard deviations the target gets from its mean
  bool is_positive = false;  // to regress: whether each target channel has values above zero, and none below

  // The box of a typical object of the class whose objects are largest. Zero if every class is a network or a
  // layer that runs through the whole volume.
  Extent object{};

  // Along each axis: how far some class lies to one side of the volume or of the other classes, in standard
  // deviations of its own position.
  std::array<double, 3> offset{};

  // About each axis: the standard deviation, in degrees, of how the classes' arrangement is turned from
  // volume to volume. Zero if they have no arrangement.
  std::array<double, 3> pose_spread{};

  Texture texture;
  std::vector<Extent> extents;  // of the whole volumes, before any coarsening
};

// Of volumes on the model's grid, whose voxels need not have been read.
DataFacts facts_of_shapes(const Model& model, std::span<const Volume> volumes);

// Of volumes that are surveyed and scaled.
DataFacts facts_of(const Model& model, std::span<const Volume> on_file_grids);

}  // namespace ag
