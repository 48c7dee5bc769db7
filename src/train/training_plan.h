#pragma once

#include "compile/training.h"
#include "data/sampler.h"
#include "device/feeder.h"
#include "train/patch_stream.h"
#include "train/stacked_batch.h"
#include "train/training_set.h"
#include "train/unrolling.h"
#include "train/validation_labels.h"
#include "train/validation_tiles.h"

namespace ag {

// A run's model, data and compiled programs on its device. Making one refuses a run that would not fit.
class TrainingPlan {
 public:
  // The memory that a plan leaves for its user.
  struct Reserve {
    size_t device_bytes;
    size_t host_bytes;
  };

  // Only once the run is known to fit does the set's model get its first weights.
  TrainingPlan(TrainingSet& set, const Device& device, const Reserve& reserve, const Context& context);

  // Refuses as making one would, but takes no memory and reads no voxel. `model` is the set's, or a smaller
  // one.
  static void require_fit(const TrainingSet& set, const Model& model, const Device& device,
                          const Reserve& reserve);

  Training& training() { return training_; }
  Runtime& runtime() { return runtime_; }
  Feeder& feeder() { return feeder_; }

  // How the volumes reach the device, unless they are simply there: ", streamed from ..."
  const std::string& placement() const { return placement_; }

  // Enqueues the next step, and returns about how many voxels it has over all ranks. `done` is the share of
  // the run before it.
  int64_t step(double learning_rate, double done);
  std::vector<double> take_losses();

  // Whether the weights as they stand give a finite loss on the next sample. Training is not affected.
  bool weights_work();

  // On the set's validation, or its whole_validation. Given `labels`, it leaves there what it has predicted.
  Scores validate(std::span<const Volume> volumes, PredictedLabels* labels = nullptr);

  const TrainingSet& set() const { return set_; }

  // In training steps' worth of time.
  double validation_cost() const;

 private:
  struct Sizes {
    Capacity patch;  // or stack of them
    int stacked;
    ValidationTiles validation;
    int64_t largest_box;
    size_t spare_memory;
  };

  static Sizes fit(const TrainingSet& set, const Model& model, const Sampler& sampler, const Device& device,
                   const Reserve& reserve, int ranks);
  bool keep_held(TrainingSet& set, const Device& device, size_t reserved_host_bytes);
  void place_data(const Device& device);
  std::vector<int64_t> own_draws(int within_batch) const;
  int64_t add_sample(int within_batch);
  int64_t add_stack();
  int64_t add_batch();

  // Its boxes count from `origin` in the volume.
  std::function<void(const Box&, Block&)> reader_of(const Volume& volume, Parts parts,
                                                    const Extent& origin = {}) const;
  Tallies tally_resampled(const Volume& volume, const Box& box, const CellArray& coarse,
                          std::vector<PackedRuns>* labels);
  Tallies tally(const Volume& volume, const Tile& tile, const CellArray& coarse,
                std::vector<PackedRuns>* labels);

  Ranks ranks_;
  Profiler* profiler_;
  TrainingSet& set_;
  ResolvedConfig config_;  // keeps what the sampler refers to, when the model gets another
  Sampler sampler_;
  bool decodes_ = set_.model.coding().changes_predictions();  // which validation then does on the host
  Sizes sizes_;
  int read_ahead_;  // patches
  bool is_held_;    // settled before the runtime takes memory that the volumes may have to give up
  Runtime runtime_;
  Training training_;
  Feeder feeder_;
  std::optional<TilePrograms<ValidationProgram>> scoring_;
  Block window_;  // the last box that was read for a sample
  std::optional<PatchStream> stream_;
  std::optional<Unrolling> unrolling_;
  StackedBatch stack_;
  std::string placement_;
};

}  // namespace ag
