#pragma once

#include "data/volume.h"
#include "io/input_file.h"

namespace ag {

// A dataset's voxel size in micrometres: its element_size_um, else the steps of its dimension scales if these
// are uniform and in units of length, else the resolutions in its axistags. `axes` and `coordinates` describe
// the dataset's dimensions.
std::optional<Spacing> spacing_in_file(const io::Dataset& dataset, const std::string& axes,
                                       std::span<const std::optional<Coordinate>> coordinates);

// Axis by axis, over the volumes that have one.
std::optional<Spacing> median_spacing(std::span<const Volume> volumes, std::optional<Spacing> Volume::*which);

}  // namespace ag
