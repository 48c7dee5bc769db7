#pragma once

#include "data/volume.h"

namespace ag {

// A dataset's voxel size in micrometres: the one that it states, else the steps of its coordinates if these
// are uniform and in units of length, else the steps in its axis tags. `axes` and `coordinates` describe the
// dataset's dimensions.
std::optional<Spacing> spacing_in_file(const storage::ArraySource& dataset, const std::string& axes,
                                       std::span<const std::optional<Coordinate>> coordinates);

// Axis by axis, over the volumes that have one.
std::optional<Spacing> median_spacing(std::span<const Volume> volumes, std::optional<Spacing> Volume::*which);

}  // namespace ag
