#pragma once

#include "metrics/hausdorff.h"
#include "metrics/metrics.h"
#include "predict/batch.h"

namespace ag {

// Scores one volume, tile by tile. Predictions may be averages over models and flips, so this is done on the
// host.
class VolumeScorer final : public VolumeTask {
 public:
  // What a batch must provide, within this much memory.
  static TileNeeds needs(const Model& model, std::span<const BatchFile> files,
                         const std::optional<Extent>& forced_tile, size_t memory);

  // It leaves out the Hausdorff distances, and says so, if their surfaces outgrow what `needs` reserved.
  VolumeScorer(const Volume& volume, const Config& config, const TileNeeds& needs, VolumeSums& sums, Log log);

  std::string encode(const Box& tile, TileResult& result) override;
  void collect(int64_t index, std::string_view encoded) override;
  void finish() override;

 private:
  struct TileScores {
    static auto fields(auto& self) { return std::tie(self.tallies, self.surfaces); }

    TallySums tallies;
    std::array<std::vector<Surface>, 2> surfaces;  // true and predicted, of each class and then each region
  };

  TileScores score_classes(const Box& tile, TileResult& result) const;
  TileScores score_flags(const Box& tile, const TileResult& result) const;

  const Volume& volume_;
  const Config& config_;
  Log log_;
  VolumeSums& sums_;
  size_t most_surface_bytes_;

  std::mutex mutex_;                    // over all that follows
  std::map<int64_t, TallySums> early_;  // tallies are added in the tiles' order, so that they repeat exactly
  int64_t next_tile_ = 0;
  std::vector<std::array<std::vector<Surface>, 2>> surfaces_;  // tile by tile
  size_t surface_bytes_ = 0;
};

}  // namespace ag
