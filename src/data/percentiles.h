#pragma once

#include "data/volume.h"

namespace ag {

// Two exact percentiles of each input channel of a surveyed volume that has some voxel, as NumPy defines
// them. Three passes find them a digit at a time, so the volume is never in memory. Full precision takes six,
// and a volume that has unrounded values.
std::vector<std::array<double, 2>> input_percentiles(const Volume& volume,
                                                     const std::array<double, 2>& percents,
                                                     Precision precision);

}  // namespace ag
