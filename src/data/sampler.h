#pragma once

#include "data/augment.h"

namespace ag {

// Chooses what training sees. Draw n depends only on the config, on n, and on whether warps have ended.
class Sampler {
 public:
  struct Draw {
    size_t volume;
    Patch patch;
    uint64_t random_key;
  };

  // How to survey one of so many volumes for sampling.
  static SurveyPlan survey_plan(size_t volumes, const Config& config);

  // Patches start at multiples of `cell`, unless they are shifted or shorter. The config's patch and classes
  // must have been resolved.
  Sampler(std::span<const Volume> volumes, const Config& config, const Extent& cell);

  // Tells it what share of the run is done. Returns whether that changes the draws.
  bool advance_to(double done);

  Draw draw(int64_t number);

  // No grid is larger than one of these on every axis, and no source box has more voxels than this.
  std::vector<Extent> largest_grids() const;
  int64_t most_source_voxels() const;

  int64_t mean_voxels() const;

 private:
  // Some of a volume's voxels, evenly spread, to centre patches on.
  struct Anchors {
    std::vector<int64_t> counted;
    std::vector<std::vector<int64_t>> foreground;  // for each class that is there
  };

  Box region_of(const Volume& volume) const;
  Extent patch_in(const Volume& volume) const;
  int64_t patch_voxels(const Volume& volume) const;
  void order_epoch(uint64_t epoch);
  Extent draw_centre(size_t volume, Random& random) const;
  Box box_around(const Extent& centre, const Volume& volume, Random& random) const;

  std::span<const Volume> volumes_;
  const Config& config_;
  Extent patch_;
  Extent cell_;
  std::vector<size_t> usable_;  // the volumes that have a target
  std::vector<Anchors> anchors_;
  bool may_warp_ = true;
  uint64_t epoch_ = UINT64_MAX;
  std::vector<size_t> order_;
};

}  // namespace ag
