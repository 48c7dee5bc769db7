// Settles data.rim and predict.smallest_object from the sizes of the training objects.
#pragma once

#include "data/volume.h"

namespace ag {

// Fills in those that are not given, and says why. The volumes need not be surveyed, but their sample depends
// on nothing else, so a resumed run gets the same.
void resolve_object_keys(Config& config, std::span<const Volume> train, std::vector<std::string>& remarks);

}  // namespace ag
