#pragma once

#include "device/device.h"
#include "metrics/metrics.h"
#include "planner/planner.h"
#include "train/training_files.h"

namespace ag {

// What a resumed run takes from its checkpoint, and not from its config.
struct Resumption {
  // The checkpoint's model, without weights. It stands in for train.start_from, whose file may have changed.
  const Model& outline;
  int64_t validation_voxels;
};

// The volumes of a run, surveyed and on the model's grid, and the untrained model that suits them.
class TrainingSet {
  // The config, as the constructor fills it in. The files go on reading by it.
  std::shared_ptr<Config> draft_;

 public:
  // Everything that the request leaves open is filled in, in model.config-> All files are checked, and
  // their problems are refused together. `before_survey` may refuse once the shapes are known, and before any
  // voxel is read. With `holds`, volumes that fit in memory are held as they are surveyed.
  TrainingSet(ConfigRequest request, const Device& device, Context context,
              const Resumption* resumed = nullptr,
              const std::function<void(const TrainingSet&)>& before_survey = {}, bool holds = true);

  // For benchmarks: one volume without a file. The caller puts its voxels, already normalised, in `held`.
  TrainingSet(Model untrained, const Extent& extent);

  // Gives the model its parameters: random ones, or those of train.start_from.
  void start_weights();

  const std::vector<Volume>& all_validation() const {
    return whole_validation.empty() ? validation : whole_validation;
  }

  // What the held volumes take in memory.
  size_t bytes() const;

  // The memory that one thread needs to decompress the largest chunk.
  size_t decoding_bytes() const { return files_.decoding_bytes(); }

  // Returns true if the volumes are held and fit in `memory`. Otherwise they are let go and streamed, and
  // what `streaming_bytes` leaves of the memory becomes a cache of chunks.
  bool hold(size_t memory, size_t streaming_bytes);

  Model model;
  std::vector<Volume> train;
  std::vector<Volume> validation;
  std::vector<Volume> whole_validation;  // empty unless `validation` is only a part of it
  double unvalidated_share = 0;      // the share of the trained foreground classes that `validation` lacks
  int64_t validation_voxels = 0;     // the most that `validation` may have
  std::vector<Choice> choices;       // the planner's
  std::vector<std::string> remarks;  // for the user, a line each

 private:
  // The training volumes, then those for validation.
  std::vector<Volume*> volumes();

  void move_to_model_grid();
  void choose_clock();
  void choose_floors();
  void try_before_survey(const ConfigRequest& request, const Device& device,
                         const std::function<void(const TrainingSet&)>& check);
  void plan(ConfigRequest request, const Device& device);

  Context context_;
  std::optional<Model> start_;  // that of train.start_from, until its weights have been copied
  TrainingFiles files_{model, *draft_, context_};
};

}  // namespace ag
