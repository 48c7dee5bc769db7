// The table that `predict` writes for `measure`. Volumes finish in any order, on any rank, and may have
// millions of rows, so each rank keeps its rows in a hidden file until the batch has ended.
#pragma once

#include <fstream>

#include "base/atomic_file.h"
#include "predict/batch_task.h"
#include "predict/label_sums.h"
#include "predict/predict.h"

namespace ag {

// It does nothing unless the request asks for a table.
class Measurements {
 public:
  // Refuses a table that cannot be made, or would replace what it should not. All of these must outlive it.
  Measurements(const PredictRequest& request, PredictedFiles& batch, const Model& model,
               const Context& context);

  // What a worker takes for each voxel of its tile.
  size_t voxel_bytes() const;

  // The tasks get the labels after any clean-up.
  FileTaskMaker before(FileTaskMaker make_task);

  // Measures the outputs that were skipped, and writes the table for all files that have not failed. All
  // ranks must call this together.
  void write(const Reading& reading);

 private:
  class MeasuredFile;
  class MeasuredVolume;

  // Where the rows of a volume are kept.
  struct Rows {
    size_t file;
    int stored_frame;
    int rank;
    int64_t offset;
    int64_t bytes;
  };

  void open_scratch();
  void add(size_t file, const Volume& volume, const LabelSums& sums);
  void add_skipped(const Reading& reading);
  void gather_into(std::ostream* table);

  const std::filesystem::path& path_;
  PredictedFiles& batch_;
  const Model& model_;
  const Context& context_;
  std::optional<AtomicFile> scratch_;  // never committed

  std::mutex mutex_;  // over the next two
  std::fstream stream_;
  std::vector<Rows> rows_;
};

}  // namespace ag
