// From the label values in files to the class indices that a model works with.
#pragma once

#include "data/volume.h"

namespace ag {

// Sets the volume's labels to the values that occur in it, and its target to indices into them.
void set_labels(Volume& volume, std::span<const double> values, std::optional<int64_t> ignore_label);

// Fills in data.classes and data.background where they are not given.
void resolve_classes(DataConfig& data, std::span<const Volume> volumes);

// Makes the volume's labels `classes`. Refuses a label that is not among them.
void use_classes(Volume& volume, const std::vector<int64_t>& classes);

}  // namespace ag
