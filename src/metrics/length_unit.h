// What a distance within a volume is measured in.
#pragma once

#include <string>

#include "data/volume.h"

namespace ag {

enum class LengthUnit {
  none,         // not a distance, or not measured
  voxels,       // there is no spacing
  micrometres,  // the file gives the spacing
  spacing,      // data.spacing gives it, in a unit that only the user knows
};

LengthUnit length_unit_of(const Volume& volume, const DataConfig& data);

// As JSON and CSV have it. Empty for none.
std::string unit_name(LengthUnit unit);

// For people, such as "47.27 mm" or "2.236 voxels".
std::string format_length(double length, LengthUnit unit);

}  // namespace ag
