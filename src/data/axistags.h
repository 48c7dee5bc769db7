// The JSON in which ilastik and VIGRA describe a dataset's axes.
#pragma once

#include "config/config.h"
#include "io/dataset.h"

namespace ag {

struct AxisTag {
  std::string key;        // "x"
  double resolution = 0;  // the size of a voxel along it, or 0
  std::string unit;       // of that, which only ilastik's axis_units gives
};

// Empty unless there is one for each dimension.
std::vector<AxisTag> read_axistags(const io::Dataset& dataset);

// The names and texts of the attributes that give these axes, and a spacing in micrometres.
std::vector<std::pair<std::string, std::string>> axistag_attributes(const std::string& letters,
                                                                    const std::optional<Spacing>& spacing);

}  // namespace ag
