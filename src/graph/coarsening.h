#pragma once

#include "config/config.h"

namespace ag {

// Fills in a multigrid model's coarsening, unless it is given, for volumes of about this extent and spacing.
void resolve_coarsening(ModelConfig& model, Extent extent, const std::optional<Spacing>& spacing);

}  // namespace ag
