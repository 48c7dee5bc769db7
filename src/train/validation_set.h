// Checks a run's validation volumes, and cuts them down to a size that suits the run's length.
#pragma once

#include "base/ranks.h"
#include "data/volume.h"
#include "model/model_file.h"

namespace ag {

// The most voxels that one validation should cover.
int64_t validation_voxel_limit(const Config& config, const Extent& patch);

// Refuses validation volumes without any target. Warns if there are none, or if some are also trained on.
void check_validation(std::span<const Volume> train, std::span<const Volume> validation,
                      const DataConfig& data, std::vector<std::string>& remarks);

// If the volumes have over `most_voxels` in all, replaces them by parts of themselves and returns the whole
// ones. Otherwise returns none. The parts keep their volume's scaling, as tiles do in a prediction.
std::vector<Volume> thin_validation(std::vector<Volume>& validation, int64_t most_voxels, const Model& model,
                                    const Ranks& ranks, std::vector<std::string>& remarks);

// The share of the foreground classes in `train` that have no voxel in `validation`. Warns if there are any.
double find_unvalidated_share(std::span<const Volume> train, std::span<const Volume> validation,
                              const Config& config, std::vector<std::string>& remarks);

}  // namespace ag
