#pragma once

#include "data/objects.h"
#include "model/model_file.h"

namespace ag {

// How a model that finds objects does so in a volume. `extent` is that of its file's grid, or of the model's.
ObjectRule object_rule_for(const Model& model, const Volume& volume, const Extent& extent);

}  // namespace ag
