// Reads a box of a volume: its inputs, its mask, and its target as values or as labels.
#pragma once

#include "data/object_labels.h"
#include "data/predicted_states.h"
#include "data/volume_file.h"

namespace ag {

// How much of a block to read. Each includes those before it.
enum class Parts { input, target, persistence };

// With `full`, a block also gets the unrounded values of datasets that float32 cannot hold.
enum class Precision { float32, full };

// The values are encoded, but not normalised yet. `frame` numbers the file's volumes. Any thread may call
// this.
void read_block(const VolumeFile& file, int frame, const Box& box, Parts parts, Block& block,
                Precision precision, const RolloutStep& rollout = {});

// Of a target that numbers objects, as the file has them.
TrueObjects read_objects(const VolumeFile& file, int frame, const Box& box);

// The least part of the box that holds all of its voxels that lie within data.mask. It may be empty.
Box part_within_mask(const VolumeFile& file, int frame, const Box& box, const RolloutStep& rollout);

}  // namespace ag
