// Tells the outliers that are signal from hot voxels, by their neighbours.
#pragma once

#include "data/volume.h"

namespace ag {

// For each channel of the input or the target, the range of its connected values and of its events: outliers
// that lie side by side, as in a storm or a shock. It takes a pass over the volume.
std::vector<Range> coherent_ranges(const Volume& volume, Channels Block::*channels,
                                   std::span<const Distribution> distributions);

// How many times its bulk's width a value lies outside of that bulk.
double widths_away(double value, const Distribution& volume);

// Whether any of the other channels has a tail that is long enough to explain this channel's, or to follow
// from it.
bool has_such_extremes(std::span<const Moments> others, std::span<const Distribution> other_distributions,
                       const Moments& channel, const Distribution& distribution);

// Whether any of the other channels has its lowest or highest value at the voxel or next to it.
bool peaks_at(std::span<const Extremes> others, const Extremes::Voxel& voxel);

// Whether a wide gap parts some of the values from the rest.
bool has_outliers(const Moments& all, const Distribution& volume);

// To regress, the size of a value may be the signal. So a tail that reaches some multiple of the way to the
// fence gets room to reach that multiple again.
Range room_for_tails(const Distribution& volume, const Range& values);

}  // namespace ag
