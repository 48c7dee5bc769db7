// The attributes in which microscopy tools describe a dataset's axes.
#pragma once

#include "storage/array_source.h"
#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

// From the JSON that ilastik and VIGRA write. There are no tags unless it has one for each dimension.
AxisTags read_axistags(const Dataset& dataset);

// The names and texts of the attributes that give these axes, and a spacing in micrometres.
std::vector<std::pair<std::string, std::string>> axistag_attributes(
    const std::string& letters, const std::optional<std::array<double, 3>>& spacing);

}  // namespace ag::storage::hdf5
