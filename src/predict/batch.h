// Streams files through a predictor. The calling thread opens and surveys them, while workers read, compute
// and hand on the tiles of those before.
#pragma once

#include "predict/predictor.h"

namespace ag {

// What a command does with the predictions for one volume.
class VolumeTask {
 public:
  virtual ~VolumeTask() = default;

  // Workers call both side by side, in any order. The first returns all that the second needs of a tile, and
  // may run on another rank.
  virtual std::string digest(const Box& tile, TileResult& result) = 0;
  virtual void absorb(int64_t index, std::string_view digest) = 0;

  // After the last tile has been absorbed.
  virtual void finish() {}
};

// And with one file. It is dropped unfinished if the file fails.
class FileTask {
 public:
  virtual ~FileTask() = default;

  // The volume has been surveyed, and outlives its task.
  virtual std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) = 0;

  // After the last volume has finished.
  virtual void finish() = 0;
};

// Only on a file's home rank does its task absorb and finish.
using FileTaskMaker = std::function<std::unique_ptr<FileTask>(size_t index, bool is_home)>;

// What predicting needs to know of a volume.
SurveyPlan survey_plan(std::span<const Model> models, bool with_target);

// A fault in a file is reported and recorded in it, and the rest go on. Any other failure ends the batch.
// Ranks take whole files, but share the tiles of one that is a large part of the batch.
void run_batch(std::span<BatchFile> files, const Reading& reading, Predictor& predictor,
               const FileTaskMaker& make_task, const Context& context);

// Refuses, with a summary, if any of the files has failed.
void require_success(std::span<const BatchFile> files);

}  // namespace ag
