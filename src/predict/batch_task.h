// What a command, such as `predict` or `evaluate`, does with the predictions of a batch of files.
#pragma once

#include "predict/predictor.h"

namespace ag {

// Takes the predictions for one volume, tile by tile. Several workers call `encode` and `collect` at once,
// with the tiles in any order.
class VolumeTask {
 public:
  virtual ~VolumeTask() = default;

  // For Predictor::predict: an array in memory that is to end up with the planes of all tiles, or null.
  virtual float* whole_planes() { return nullptr; }

  // Runs on the rank that predicted the tile. Returns what `collect` needs of it, such as compressed chunks
  // or sums for scores, as bytes that can be sent to another rank.
  virtual std::string encode(const Box& tile, TileResult& result) = 0;

  // Adds what `encode` returned for the tile with this index to the volume's result.
  virtual void collect(int64_t index, std::string_view encoded) = 0;

  // Called after the last tile has been collected.
  virtual void finish() {}
};

// Takes the predictions for one file, volume by volume. If the file fails, the task is destroyed without a
// call to `finish`.
class FileTask {
 public:
  virtual ~FileTask() = default;

  // The volume has been surveyed, and outlives its task.
  virtual std::unique_ptr<VolumeTask> start(const Volume& volume, const Partition& tiles) = 0;

  // Called after the last volume has finished.
  virtual void finish() = 0;
};

// Makes the task for the file with this index. A file's home is the one rank that collects its tiles and
// finishes it; any other rank that works on it only encodes tiles.
using FileTaskMaker = std::function<std::unique_ptr<FileTask>(size_t index, bool is_home)>;

}  // namespace ag
