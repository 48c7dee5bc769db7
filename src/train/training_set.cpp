#include "train/training_set.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "config/names.h"
#include "config/reader.h"
#include "data/hold_out.h"
#include "data/tiles.h"
#include "data/trusted_target.h"
#include "inputs/inputs.h"
#include "planner/dice_prior.h"
#include "train/data_defaults.h"
#include "train/fine_tuning.h"
#include "train/fit_normalization.h"
#include "train/forecast_defaults.h"
#include "train/object_defaults.h"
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

TrainingSet::TrainingSet(Model untrained, const Extent& extent)
    : draft_(std::make_shared<Config>(untrained.config)), model(std::move(untrained)) {
  Volume& volume = train.emplace_back(Volume{.extent = extent});
  volume.survey.counted = volume.voxels();
  volume.survey.existing = {.extent = extent};
  volume.values = {-1, 1, 1};
}

TrainingSet::TrainingSet(ConfigRequest request, const Device& device, Context context,
                         const Resumption* resumed,
                         const std::function<void(const TrainingSet&)>& before_survey, bool holds)
    : draft_(std::make_shared<Config>(request.config)),
      model{.config = ResolvedConfig::following(draft_)},
      validation_voxels(resumed ? resumed->validation_voxels : 0),
      context_(std::move(context)) {
  Config& config = *draft_;
  DataConfig& data = config.data;
  if (config.train.start_from && !resumed) start_ = open_model(config.train.start_from->path(), {});
  const Model* start = start_                                                 ? &*start_
                       : resumed && resumed->outline.config->train.start_from ? &resumed->outline
                                                                              : nullptr;
  const Model* earlier = resumed ? &resumed->outline : start;
  if (!data.normalize) data.normalize = earlier ? earlier->config->data.normalize : Normalize::robust;

  // Before any file is opened, since periodic axes change how those are read.
  if (start) take_network(request, *start);
  config.model = request.config.model;

  // The loss says what the weights' outputs mean.
  if (start && start->config->train.loss == LossKind::poisson && data.suits_poisson() &&
      config.train.unrolled_steps() == 1 && request.leaves_open("train.loss")) {
    request.take_open_keys(start->config, "train.loss");
    config.train.loss = LossKind::poisson;
  }
  resolve_differences(config, earlier ? &static_cast<const Config&>(earlier->config) : nullptr);
  if (earlier && !data.direction) data.direction = earlier->config->data.direction;
  // Letters would describe the earlier run's files, and say nothing of these.
  if (earlier && data.orientation.empty() && earlier->config->data.orientation == kStoredOrientation)
    data.orientation = kStoredOrientation;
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
  if (!earlier && std::ranges::all_of(problems, &std::string::empty))
    problems.push_back(input_error_of([&] { choose_clock(); }));
  if (config.train.unrolled_steps() > 1 && !has_state(model.lagged_channels))
    refuse("train.unroll needs a data.target that is among data.input, to feed its predictions back");
  if (resolve_spacing(model, config.model, train, start, resumed != nullptr))
    request.given.insert("model.spacing");
  request.config.model.spacing = config.model.spacing;
  if (before_survey) try_before_survey(request, device, before_survey);
  if (data.finds_objects())
    problems.push_back(input_error_of([&] { resolve_object_keys(config, train, remarks); }));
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
    const std::string problem =
        input_error_of([&] { resolve_labels(model, data, train, validation, start); });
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
  if (start && data.task == Task::regress && start->outputs == model.outputs)
    data.normalize_target &= start->config->data.normalize_target;
  if (resumed && !config.non_negative) config.non_negative = resumed->outline.config->non_negative;
  if (config.train.loss == LossKind::poisson) require_positive_target(train);
  if (!resumed) choose_floors();
  require_known_channels(model);
  fit_normalization(model, train, validation, start, resumed ? &resumed->outline : nullptr, remarks);
  scale_volumes(model, volumes(), context_.ranks, remarks);
  for (Volume& volume : train) {
    volume.values = model.intensities.include(volume);
    volume.values.uniform_channels = static_cast<int>(data.uniform_channels());
  }
  plan(std::move(request), device);
  if (start_) remarks.push_back(check_start(model, *start_));
  remark_on_spacing(model, volumes(), remarks);
  if (validation_voxels == 0) {
    const Extent patch = clipped(*config.train.patch, enclosing(extents_of(all_on_model_grid(model, train))));
    validation_voxels = validation_voxel_limit(config, patch);
  }
  whole_validation = thin_validation(validation, voxels_on_file_grid(model, validation, validation_voxels),
                                     model, context_.ranks, remarks);
  if (data.task == Task::classify) {
    resolve_class_weights(model, config.train.class_weights, train, remarks);
    unvalidated_share = find_unvalidated_share(train, validation, model.config, remarks);
  }
  require_consistent(config);
  model.config = ResolvedConfig(config);
  move_to_model_grid();
}

void TrainingSet::choose_clock() {
  DataConfig& data = draft_->data;
  if (data.clock || data.task != Task::regress || draft_->model.architecture == Architecture::gcn ||
      !files_.all_have_dates() || scales_each_volume(*data.normalize)) {
    return;
  }
  const std::vector<Clock> clocks = helpful_clocks(train);
  if (clocks.empty()) return;
  data.clock = clocks;
  files_.count_inputs_again(*train.front().open());
  for (const Clock clock : clocks)
    remarks.push_back(fmt::format("clock: {} is an input too, since the target follows it", name_of(clock)));
}

void TrainingSet::choose_floors() {
  Config& config = *draft_;
  if (config.non_negative || config.data.task != Task::regress || config.data.takes_logarithm() ||
      config.model.architecture == Architecture::gcn) {
    return;
  }
  const std::vector<int> bounded = channels_bounded_at_zero(train);
  if (bounded.empty()) return;
  config.non_negative = bounded;
  remarks.push_back(
      fmt::format("predict.non_negative = [{}]: the target is bounded at zero", fmt::join(bounded, ", ")));
}

// The planner's own networks are small, so only the user's can be far too large. Until the voxels have been
// read, this assumes what needs least: two classes, and a target that needs no context.
void TrainingSet::try_before_survey(const ConfigRequest& request, const Device& device,
                                    const std::function<void(const TrainingSet&)>& check) {
  std::tuple surveyed(*draft_, model, train, validation);
  move_to_model_grid();
  if (model.config->head() == Head::softmax)
    model.outputs = std::max(static_cast<int>(model.config->data.classes.size()), 2);
  if (!request.leaves_open("model.channels")) {
    DataFacts facts = facts_of_shapes(model, train);
    facts.texture.explained = 1;
    const Config least = plan_run(request, facts, throughput_of(device, 1), context_.ranks.size()).config;
    std::tie(draft_->model, draft_->train) = std::tie(least.model, least.train);
    check(*this);
  }
  std::tie(*draft_, model, train, validation) = std::move(surveyed);
}

void TrainingSet::plan(ConfigRequest request, const Device& device) {
  Config& config = *draft_;
  request.config.data = config.data;
  request.config.non_negative = config.non_negative;
  const int ranks = context_.ranks.size();
  const bool examines = config.model.architecture == Architecture::multigrid && request.leaves_any_open();
  const DataFacts facts =
      examines ? facts_of(model, train) : facts_of_shapes(model, all_on_model_grid(model, train));
  RunPlan planned = plan_run(request, facts, throughput_of(device, ranks), ranks);
  std::tie(config.model, config.train) = std::tie(planned.config.model, planned.config.train);
  model.spacing_range = spacing_range_of(model, train);
  choices = std::move(planned.choices);
  // A loss that the user names is the textbook's.
  if (request.leaves_open("train.loss") && request.leaves_open("train.dice_prior") &&
      config.head() == Head::softmax) {
    config.train.dice_prior = dice_prior_of(model, all_on_model_grid(model, train));
    std::vector<std::string> sizes;
    for (const double size : config.train.dice_prior) sizes.push_back(fmt::format("{}", size));
    choices.push_back({"train.dice_prior", fmt::format("[{}]", list_some(sizes)),
                       "each class's voxels in a typical patch, which steady its Dice loss"});
  }
}

void TrainingSet::move_to_model_grid() {
  for (std::vector<Volume>* list : {&train, &validation, &whole_validation})
    *list = all_on_model_grid(model, *list);
}

void TrainingSet::start_weights() {
  model.parameters = model.network().initial_parameters(model.config->train.seed);
  // A forecast then starts as persistence, and an exponential at the mean.
  if (model.coding().has_bases() || model.config->train.loss == LossKind::poisson)
    std::ranges::fill(std::span(model.parameters).subspan(model.network().layers().back().weight_offset),
                      0.0F);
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
