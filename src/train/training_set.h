#pragma once

#include "device/device.h"
#include "metrics/metrics.h"
#include "model/model_file.h"

namespace ag {

// What a resumed run takes from its checkpoint, and not from its config.
struct Resumption {
  const Model& outline;  // which stands in for the model that it started from, since that may have changed
  int64_t validation_voxels;
};

// The volumes of a run, surveyed, and the untrained model that suits them.
struct TrainingSet {
  // Everything that the config leaves to the data is filled in, in model.config. All files are checked, and
  // their problems are refused together. `before_survey` may refuse once the shapes are known, and before any
  // voxel is read.
  TrainingSet(const Config& config, const Device& device, Context context,
              const Resumption* resumed = nullptr,
              const std::function<void(const TrainingSet&)>& before_survey = {});

  // For timing: one volume, which the caller gives a block that needs no preparing.
  TrainingSet(Model untrained, const Extent& extent);

  // Gives the model its parameters: random ones, or those of train.start_from.
  void start_weights();

  const std::vector<Volume>& all_validation() const {
    return whole_validation.empty() ? validation : whole_validation;
  }

  // What all volumes take in memory.
  size_t bytes() const;

  // Holds every volume if they fit in `memory`, and says whether they did. Else what is left
  // beside `streaming_bytes` goes to a cache of chunks.
  bool hold(size_t memory, size_t streaming_bytes);

  Model model;
  std::vector<Volume> train;
  std::vector<Volume> validation;
  std::vector<Volume> whole_validation;  // empty unless `validation` is only a part of it
  double unvalidated_share = 0;   // of the foreground classes that are trained, those that `validation` lacks
  int64_t validation_voxels = 0;  // the most that it was allowed; 0 to take that from the run's length
  size_t decoding_bytes = 0;      // that a thread takes for the largest chunk
  std::vector<std::string> remarks;  // for the user, a line each

 private:
  std::vector<Volume> open(std::vector<PathSpec>& specs, std::string_view key,
                           std::vector<std::string>& problems);
  void require_same_on_all_ranks();
  void resolve_shapes(const Model* start);
  void survey(std::vector<std::string>& problems);
  void resolve_labels(const Model* start);
  void check_validation();
  void thin_validation();
  void find_unvalidated_classes();
  void weigh_classes();
  std::vector<Volume*> volumes();

  Context context_;
  std::optional<Model> start_;  // until its weights are taken
  storage::BlockCache cache_{0};
  Reading reading_{model.config, cache_, true};
  std::string first_file_;
  size_t files_ = 0;
  size_t most_kept_open_ = 0;
};

}  // namespace ag
