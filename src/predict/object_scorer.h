#pragma once

#include "metrics/metrics.h"
#include "predict/batch_task.h"

namespace ag {

// Scores one volume for a model that finds objects. It comes after a Cleaner, and so gets each tile twice:
// its probabilities, for the scores of interiors and rims, and then its objects.
class ObjectScorer final : public VolumeTask {
 public:
  // What a batch must provide, within this much memory.
  static TileNeeds needs(const Model& model, std::span<const BatchFile> files, size_t memory);

  ObjectScorer(const Volume& volume, const TileNeeds& needs, VolumeSums& sums);

  std::string encode(const Box& tile, TileResult& result) override;
  void collect(int64_t index, std::string_view encoded) override;
  void finish() override;

 private:
  using TileScores = std::pair<SparseCounts, std::vector<ObjectOverlap>>;

  const Volume& volume_;
  size_t most_bytes_;

  std::mutex mutex_;  // over all that follows
  VolumeSums& sums_;
  std::vector<ObjectOverlap> overlaps_;
};

}  // namespace ag
