// From the label values in files to the class indices that a model works with.
#pragma once

#include "data/volume.h"

namespace ag {

// Makes data.ignore_label NaN, and applies data.target_transform. `values` is (voxel, channel).
void transform_labels(std::vector<double>& values, const Extent& extent, const DataConfig& data);

// A target of indices into the volume's labels, to which it adds the values that occur.
Channels index_labels(std::span<const double> values, Volume& volume);

// A target with a channel of 0 and 1 for each label. Any one other value, such as 255, is taken for 1.
Channels flag_labels(std::span<const double> values, const Volume& volume);

// How many counted voxels have each class or label. The volumes must use the model's classes.
std::vector<double> class_counts(std::span<const Volume> volumes, Head head);

// Fills in data.classes and data.background where they are not given.
void resolve_classes(DataConfig& data, std::span<const Volume> volumes);

// Makes the volume's labels `classes`. Refuses a label that is not among them.
void use_classes(Volume& volume, const std::vector<int64_t>& classes);

}  // namespace ag
