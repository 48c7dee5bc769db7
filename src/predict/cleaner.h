// Applies predict.clean_up between the predictor and a command's task. Whether a component stays depends on
// the whole volume, so the labels of its tiles are held back, compressed, until the last one has come. The
// task then gets each tile twice: at once with only its planes, if it needs those, and at the end with only
// its labels, on the file's home rank.
#pragma once

#include "data/clean_up.h"
#include "predict/batch_task.h"

namespace ag {

class Cleaner {
 public:
  // `needs` are the command's own. An ensemble drops only as much as the mildest of its models does.
  Cleaner(std::span<const Model> models, const TileNeeds& needs, std::span<const BatchFile> files,
          size_t memory);

  bool is_on() const { return rule_.drops_any(); }

  // Those of the command and the clean-up together.
  TileNeeds needs() const;

  // This must outlive the tasks.
  FileTaskMaker before(FileTaskMaker make_task, const Workers& workers) const;

  // The three steps for one volume: `pack` for each of its tiles, `clean` once, and `unpack` for any of them.
  PackedRuns pack(const Box& tile, const TileResult& result) const;
  void clean(const Volume& volume, std::span<PackedRuns> tiles) const;
  void unpack(std::span<const PackedRuns> tiles, const Partition& partition, int64_t index,
              TileResult& result) const;

 private:
  class CleanedFile;
  class CleanedVolume;

  const Config& config_;
  ComponentRule rule_;
  TileNeeds needs_;
  size_t reserved_bytes_ = 0;
};

}  // namespace ag
