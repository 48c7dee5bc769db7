// All that a run needs to go on as if it had never stopped. docs/files.md gives the format.
#pragma once

#include "base/error.h"
#include "compile/training.h"
#include "train/schedule.h"
#include "train/training_set.h"

namespace ag {

struct RunState {
  int64_t steps = 0;  // every random draw follows from the seed and this
  int64_t best_step = -1;
  int64_t stale = 0;  // validations since the last gain
  double seconds = 0;
  double done = 0;  // of the schedule, from 0 to 1
  double rate = 0;  // of the last step
  double loss = NAN;
  Replanning replanning;
};

struct Checkpoint {
  Model model;  // only its outline
  int64_t validation_voxels = 0;
  std::vector<int64_t> digests;  // of each training volume, then each validation volume
  bool is_format_1 = false;      // whose digests are of the values once rounded to float32
  RunState state;
  Training::State training;
  std::vector<float> best;  // the parameters of the best step, if there is one
};

// Fills in what tells a run from any other.
Checkpoint checkpoint_of(const TrainingSet& set);

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);

// The first leaves out `training` and `best`, which are large, so that a run can first see whether it fits.
Checkpoint load_checkpoint(const std::filesystem::path& path);
void load_weights(Checkpoint& checkpoint, const std::filesystem::path& path);

class ChangedRun : public InputError {
 public:
  using InputError::InputError;
};

// Throws a ChangedRun, which names the keys and volumes, unless the set is the checkpoint's. The run's length
// may differ.
void require_same_run(const Checkpoint& checkpoint, const TrainingSet& set,
                      const std::filesystem::path& path);

}  // namespace ag
