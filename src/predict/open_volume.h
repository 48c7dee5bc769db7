// The files and volumes that a batch is working on. Each lives until its last tile is done with.
#pragma once

#include <atomic>

#include "predict/batch_task.h"

namespace ag {

struct OpenFile {
  BatchFile& record;
  bool is_shared;  // whether all ranks predict its tiles, which rank 0 then collects
  std::unique_ptr<FileTask> task;
  std::atomic<int64_t> volumes_left = 0;  // each step of a rollout is one
  std::atomic<bool> failed = false;
  int64_t missing = 0;      // voxels without an input value, in the volumes surveyed so far
  bool has_voxels = false;  // whether any of those volumes has a voxel to predict
  bool has_warned = false;  // that its values are unlike those that the model was trained on
};

struct OpenVolume {
  std::shared_ptr<OpenFile> file;
  Volume volume;
  Partition tiles;
  std::vector<Scaling> scalings;  // one for each model of the ensemble
  std::unique_ptr<VolumeTask> task;
  std::atomic<int64_t> tiles_left;
};

}  // namespace ag
