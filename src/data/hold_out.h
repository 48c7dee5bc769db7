// Where validation data comes from, and whether it can be trusted.
#pragma once

#include "data/volume.h"

namespace ag {

// Moves about data.validation_fraction of `train` into `validation`: whole files, else the last time steps,
// else a slab. Returns a sentence that says which.
std::string hold_out(std::vector<Volume>& train, std::vector<Volume>& validation, const Config& config);

// The names of the surveyed validation volumes whose input is also that of a training volume.
std::vector<std::string> find_overlap(std::span<const Volume> train, std::span<const Volume> validation);

}  // namespace ag
