// What one pass over a volume finds out. It is the same whatever the memory and the threads.
#pragma once

#include <functional>
#include <map>

#include "base/ranks.h"
#include "config/config.h"
#include "data/distribution.h"

namespace ag {

// A uniform sample of voxels: those whose indices have the lowest hashes, in whatever order they come.
class VoxelSample {
 public:
  VoxelSample() = default;
  explicit VoxelSample(size_t size) : size_(size) {}

  static auto fields(auto& self) { return std::tie(self.size_, self.threshold_, self.kept_); }

  void offer(uint64_t hash, int64_t voxel) {
    if (hash >= threshold_) return;
    kept_.emplace_back(hash, voxel);
    if (kept_.size() >= 2 * size_) trim();
  }

  VoxelSample& operator+=(const VoxelSample& other);

  // An empty one that already turns away what this one would.
  VoxelSample branch() const;

  std::vector<int64_t> voxels() const;

  // Replaces each voxel's index.
  void renumber(const auto& new_index) {
    for (auto& [hash, voxel] : kept_) voxel = new_index(voxel);
  }

 private:
  void trim();

  size_t size_ = 0;
  uint64_t threshold_ = UINT64_MAX;
  std::vector<std::pair<uint64_t, int64_t>> kept_;
};

struct SurveyPlan {
  Head head = Head::softmax;
  bool with_target = false;
  bool with_peak = false;
  size_t sampled_voxels = 0;  // for each VoxelSample
  bool samples_labels = false;
  uint64_t seed = 0;
  Ranks ranks;  // that share the survey, each of which reads a part
  bool with_distributions = false;
  std::optional<Directions> direction;  // in which to sample for those, if the volume is not read that way

  bool with_input_digest = true;

  // Is shown what is read of each piece, as by Pieces::read_existing, and from any thread.
  std::function<void(const Box& piece, const Box& part, const Block&)> watch;
};

struct Survey {
  static auto fields(auto& self) {
    return std::tie(self.input, self.peak, self.missing, self.existing, self.input_digest,
                    self.input_rounding, self.counted, self.unlabelled, self.target, self.label_counts,
                    self.flag_values, self.persistence, self.target_digest, self.target_rounding,
                    self.counted_voxels, self.labelled_voxels, self.input_distributions,
                    self.target_distributions, self.input_extremes, self.target_extremes, self.sample,
                    self.stored_target);
  }

  // For each channel; where the earlier target has no value, the error is taken to be the mean of the rest.
  std::vector<double> persistence_errors() const;

  // In the file's units, whether or not the target was encoded.
  const std::vector<Moments>& true_values() const { return stored_target.empty() ? target : stored_target; }

  std::vector<Moments> input;
  double peak = 0;  // the largest squared length of a voxel's inputs
  int64_t missing = 0;
  Box existing;                 // the least that holds every voxel within the mask; empty if there is none
  uint64_t input_digest = 0;    // of the values and the mask, however they are stored
  uint64_t input_rounding = 0;  // the part of that digest for what float32 drops; 0 if it drops nothing

  int64_t counted = 0;                     // voxels with a target
  double unlabelled = 0;                   // voxels of the file that exist and have none
  std::vector<Moments> target;             // to regress
  std::vector<Moments> stored_target;      // the same before it was encoded, if it was
  std::map<int64_t, double> label_counts;  // by label value or, for several labels at once, by channel
  std::vector<double> flag_values;
  std::vector<Persistence> persistence;
  uint64_t target_digest = 0;
  uint64_t target_rounding = 0;

  VoxelSample counted_voxels;
  std::map<int64_t, VoxelSample> labelled_voxels;

  std::vector<Distribution> input_distributions;
  std::vector<Distribution> target_distributions;  // to regress, as are the next two
  std::vector<Extremes> input_extremes;
  std::vector<Extremes> target_extremes;
  ValueSample sample;  // that distributions come from; empty once they are found
};

struct Volume;

// Reads the file, if there is one, even of a volume that is held. Refuses a volume that cannot be read, or
// whose labels are none.
Survey survey_of(const Volume& volume, const SurveyPlan& plan);

}  // namespace ag
