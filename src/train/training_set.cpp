#include "train/training_set.h"

#include <utility>

#include "base/error.h"
#include "data/hold_out.h"
#include "data/trusted_target.h"
#include "inputs/inputs.h"
#include "train/data_defaults.h"
#include "train/fine_tuning.h"
#include "train/fit_normalization.h"
#include "train/share_out.h"
#include "train/training_grid.h"
#include "train/training_survey.h"
#include "train/validation_set.h"

namespace ag {

std::vector<Volume*> TrainingSet::volumes() {
  std::vector<Volume*> all;
  for (std::vector<Volume>* list : {&train, &validation}) {
    for (Volume& volume : *list) all.push_back(&volume);
  }
  return all;
}

TrainingSet::TrainingSet(Model untrained, const Extent& extent) : model(std::move(untrained)) {
  Volume& volume = train.emplace_back(Volume{.extent = extent});
  volume.survey.counted = volume.voxels();
  volume.survey.existing = {.extent = extent};
  volume.values = {-1, 1, 1};
}

TrainingSet::TrainingSet(const Config& config, const Device& device, Context context,
                         const Resumption* resumed,
                         const std::function<void(const TrainingSet&)>& before_survey, bool holds)
    : model{.config = config},
      validation_voxels(resumed ? resumed->validation_voxels : 0),
      context_(std::move(context)) {
  DataConfig& data = model.config.data;
  if (config.train.start_from && !resumed) start_ = open_model(config.train.start_from->path(), {});
  const Model* start = start_                                                ? &*start_
                       : resumed && resumed->outline.config.train.start_from ? &resumed->outline
                                                                             : nullptr;
  const Model* earlier = resumed ? &resumed->outline : start;
  if (!data.normalize) data.normalize = earlier ? earlier->config.data.normalize : Normalize::robust;

  if (earlier && !data.direction) data.direction = earlier->config.data.direction;
  files_.configure(device.host_memory(),
                   resumed && !data.direction ? Orientation::stored : Orientation::model);

  std::vector<std::string> problems;
  train = files_.open(data.train, "data.train", problems, remarks);
  validation = files_.open(data.validation, "data.validation", problems, remarks);
  require_same_on_all_ranks(model.config, volumes(), context_.ranks);
  if (train.empty()) refuse_problems(problems);
  device.require_host_memory(decoding_bytes(), "decompressing the largest chunk");
  if (data.validation_fraction > 0) {
    problems.push_back(input_error_of(
        [&] { remarks.push_back("validation: " + hold_out(train, validation, model.config)); }));
    files_.hold_out_targets(validation, problems);
  }
  resolve_spacing(model, train, start, resumed ? &resumed->outline : nullptr);
  remark_on_spacing(model, volumes(), remarks);
  const Extent patch = resolve_shapes(model, all_on_model_grid(model, train), start);
  if (validation_voxels == 0) validation_voxels = validation_voxel_limit(model.config, patch);
  if (before_survey) {
    // Volumes are surveyed on their files' grids, so they go back to those.
    std::pair on_file_grids(train, validation);
    move_to_model_grid();
    before_survey(*this);
    std::tie(train, validation) = std::move(on_file_grids);
  }
  // One of several ranks reads only the chunks of its own patches, so it holds no volume.
  size_t holding_bytes = 0;
  if (holds && context_.ranks.size() == 1) {
    const size_t cache =
        std::min({survey_cache_bytes(volumes()), device.host_memory() / 2, size_t{1} << 30U});
    files_.set_cache_capacity(cache);
    // Reading takes some memory of its own.
    holding_bytes = device.host_memory() - cache - std::min(device.host_memory() / 4, size_t{256} << 20U);
  }
  survey_volumes(volumes(), train.size(), model, context_, holding_bytes, problems);
  if (std::ranges::all_of(problems, &std::string::empty)) require_target(train, "train on", data);
  if (config.head() == Head::softmax) {
    // If some files have failed, a problem with the classes may be only a consequence, so theirs are shown.
    const std::string problem = input_error_of([&] { resolve_labels(model, train, validation, start); });
    if (!problem.empty())
      refuse_problems(std::ranges::all_of(problems, &std::string::empty) ? std::vector{problem} : problems);
    for (const Volume* volume : volumes())
      problems.push_back(input_error_of([&] {
        model.require_known_labels(*volume);
        if (data.target_transform == TargetTransform::one_hot && volume->frame == 0)
          volume->open()->require_class_channels();
      }));
  }
  refuse_problems(problems);
  check_validation(train, validation, data, remarks);

  for (const Volume* volume : volumes()) require_no_undeclared_fill(*volume);
  fit_normalization(model, train, validation, start, resumed ? &resumed->outline : nullptr, remarks);
  if (start_) remarks.push_back(check_start(model, *start_));
  scale_volumes(model, volumes(), context_.ranks, remarks);
  for (Volume& volume : train) volume.values = model.intensities.include(volume);
  whole_validation = thin_validation(validation, voxels_on_file_grid(model, validation, validation_voxels),
                                     model.config, context_.ranks, remarks);
  if (data.task == Task::classify) {
    resolve_class_weights(model, train, remarks);
    unvalidated_share = find_unvalidated_share(train, validation, model.config, remarks);
  }
  move_to_model_grid();
}

void TrainingSet::move_to_model_grid() {
  for (std::vector<Volume>* list : {&train, &validation, &whole_validation})
    *list = all_on_model_grid(model, *list);
}

void TrainingSet::start_weights() {
  model.parameters = model.network().initial_parameters(model.config.train.seed);
  if (!start_) return;
  start_->load_parameters();
  take_weights(model, *start_);
  start_.reset();
}

size_t TrainingSet::bytes() const {
  size_t total = 0;
  for (const std::vector<Volume>* volumes : {&train, &all_validation()}) {
    for (const Volume& volume : *volumes) total += volume.held ? volume.held->bytes() : 0;
  }
  return total;
}

bool TrainingSet::hold(size_t memory, size_t streaming_bytes) {
  const bool holds = train.front().held && (bytes() <= memory || !train.front().open);
  for (std::vector<Volume>* volumes : {&train, &validation, &whole_validation}) {
    for (Volume& volume : *volumes) {
      if (!holds) volume.held.reset();
    }
  }
  files_.set_cache_capacity(holds ? 0 : memory - std::min(streaming_bytes, memory));
  return holds;
}

}  // namespace ag
