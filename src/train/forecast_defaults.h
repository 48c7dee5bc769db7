// The keys of a regression that follow from its data before a model is planned. A gcn gets none unasked.
#pragma once

#include "data/volume.h"

namespace ag {

// Before the files are opened. `earlier` is the config of the run that this one goes on from, if any.
void resolve_differences(Config& config, const Config* earlier);

// The cycles that a part of the target follows, among those that the volumes cover. They must all have dates,
// but need not be surveyed.
std::vector<Clock> helpful_clocks(std::span<const Volume> train);

// The channels whose values, in surveyed volumes, pile up against zero and never pass it.
std::vector<int> channels_bounded_at_zero(std::span<const Volume> train);

// For the Poisson loss.
void require_positive_target(std::span<const Volume> train);

}  // namespace ag
