// The pass over all voxels of a run that comes before training, and the checks that go with it.
#pragma once

#include "base/context.h"
#include "data/volume.h"
#include "model/model_file.h"
#include "model/model_grid.h"

namespace ag {

// Each rank has read the config and listed the files by itself. Refuses unless all have found the same.
void require_same_on_all_ranks(const Config& config, std::span<Volume* const> volumes, const Ranks& ranks);

// A cache of chunks that lets a survey decompress each chunk once. A larger one is only slower to fill.
size_t survey_cache_bytes(std::span<Volume* const> volumes);

// Gives each volume its survey, and adds what is wrong with it to `problems`. The first `train_count` volumes
// are for training, and the rest for validation. All ranks call this together. If all volumes fit in
// `holding_bytes`, which must be 0 with several ranks, they are also held.
void survey_volumes(std::span<Volume* const> volumes, size_t train_count, const Model& model,
                    const Context& context, size_t holding_bytes, std::vector<std::string>& problems);

// Refuses, with the reason, if no voxel of these surveyed volumes counts towards the loss. `purpose` is
// "train on" or "validate on".
void require_target(std::span<const Volume> volumes, std::string_view purpose, const DataConfig& data);

}  // namespace ag
