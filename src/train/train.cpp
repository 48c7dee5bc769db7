#include "train/train.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/profiler.h"
#include "base/text.h"
#include "config/names.h"
#include "train/fine_tuning.h"
#include "train/given_config.h"
#include "train/object_validation.h"
#include "train/trainer.h"

namespace ag {
namespace {

// A twentieth of the steps, or 100 of an unknown number, unless that would take over a fortieth of the time.
int64_t validation_interval(const TrainConfig& config, double cost) {
  return std::max(static_cast<int64_t>(std::ceil(40 * cost)), config.steps ? *config.steps / 20 : 100);
}

void introduce(const TrainingSet& set, const TrainingPlan& plan, const Log& log) {
  const Config& config = set.model.config;
  log.note(fmt::format("data: {} to train on and {} to validate{}, normalize {}",
                       count_of(set.train.size(), "volume"), set.all_validation().size(), plan.placement(),
                       name_of(*config.data.normalize)));
  for (const std::string& remark : set.remarks) log.note(remark);
  for (const Choice& choice : set.choices) log.note("plan: " + describe(choice));
  std::vector<std::string> augment;
  for (const Augment kind : config.train.augment) augment.push_back(name_of(kind));
  log.note("model: " + set.model.network().describe());
  log.note(fmt::format("training: {}, {} at {}, {} schedule, batch {}, patch {}, augment [{}]",
                       name_of(config.train.loss), name_of(config.train.optimizer),
                       config.train.learning_rate, name_of(config.train.schedule), config.train.batch_size(),
                       config.train.patch == kWholeVolume ? "whole" : describe(*config.train.patch),
                       list_some(augment)));
}

// A run whose length has changed goes on from another place in its schedule.
void replan(RunState& state, const TrainConfig& before, const TrainConfig& now) {
  const bool same_time = before.max_seconds == now.max_seconds;
  if (before.steps == now.steps && same_time) return;
  if (same_time && now.max_seconds && state.done >= 1 && before.steps != state.steps) {
    refuse("the run has used up train.max_seconds = {}; raise that too", *now.max_seconds);
  }
  if (now.steps && *now.steps < state.steps)
    refuse("train.steps is {}, but the run has already taken {}", *now.steps, state.steps);
  state.done = now.steps
                   ? static_cast<double>(state.steps) / static_cast<double>(std::max<int64_t>(*now.steps, 1))
                   : std::min(state.seconds / *now.max_seconds, 1.0);
  if (now.steps && now.steps == before.steps) return;
  state.replanning = {state.steps, state.done, state.rate};
  state.stale = 0;
}

// What was left to the program when the run began stays as it was resolved then.
void resolve_from(const std::optional<Checkpoint>& resumed, ConfigRequest& request, int ranks) {
  TrainConfig& config = request.config.train;
  if (resumed) {
    const bool has_no_length = request.leaves_open("train.steps");
    if (resumed->model.config->train.start_from) take_network(request, resumed->model);
    request.take_open_keys(resumed->model.config);
    if (has_no_length) config.max_seconds = resumed->model.config->train.max_seconds;
  }
  if (resumed && !config.validate_every) config.validate_every = resumed->model.config->train.validate_every;
  if (resumed && !config.batch) config.batch = resumed->model.config->train.batch;
  if (resumed && resumed->model.config->train.start_from)
    config.start_from = resumed->model.config->train.start_from;
  if (const int batch = resumed ? resumed->model.config->train.batch_size() : INT32_MAX; batch < ranks) {
    refuse(
        "this run's batch is {}, so it resumes on at most {}; for more, set train.start_from and choose "
        "another folder",
        batch, count_of(batch, "rank"));
  }
  if (config.batch.value_or(ranks) < ranks) {
    refuse("train.batch is {}, but each of the {} ranks needs a sample", config.batch_size(), ranks);
  }
}

// Beside the report, the host keeps a checkpoint's arrays, and the saved, the best and the latest weights.
TrainingPlan::Reserve reserve_for(const Model& model, const Device& device) {
  return {RunReport::most_memory(model, device),
          (Training::kStateArrays + 3) * sizeof(float) * model.network().parameter_count()};
}

void require_fit_before_survey(const TrainingSet& set, const Device& device) {
  TrainingPlan::require_fit(set, set.model, device, reserve_for(set.model, device));
}

}  // namespace

TrainSummary train(const TrainRequest& request, const Context& context, FinalScores final_scores) {
  const Log& log = context.log;
  const Stopwatch clock;
  const auto during = [&](Phase phase, const auto& make) {
    const ProfileScope scope(context.profiler, phase);
    return make();
  };
  if (request.resume && request.overwrite)
    refuse("`resume` goes on with a run and `overwrite` replaces it; choose one");
  ConfigRequest asked = given_config(request, log);
  std::optional<RunFolder> folder;
  if (context.ranks.leads() && !request.folder.empty()) {
    folder.emplace(request.folder,
                   request.resume      ? RunFolder::Use::resume
                   : request.overwrite ? RunFolder::Use::overwrite
                                       : RunFolder::Use::fresh,
                   request.config, log);
  }
  const std::filesystem::path checkpoint_path = RunFolder::checkpoint_path(request.folder);
  std::error_code ignored;
  std::optional<Checkpoint> resumed;
  if (context.ranks.all_gather(request.resume && std::filesystem::exists(checkpoint_path, ignored) ? 1 : 0)
          .front() == 1) {
    resumed = load_checkpoint(checkpoint_path);
  }
  resolve_from(resumed, asked, context.ranks.size());

  std::optional<Resumption> resumption;
  if (resumed) resumption.emplace(Resumption{resumed->model, resumed->validation_voxels});
  const Device device = during(Phase::planning, [&] { return open_device(request.device, context); });
  const ThreadScope threads(device.threads());
  TrainingSet set = during(Phase::reading, [&] {
    return TrainingSet(asked, device, context, resumption ? &*resumption : nullptr,
                       [&](const TrainingSet& opened) { require_fit_before_survey(opened, device); });
  });
  component_rule_of(set.model.config);  // which refuses a wrong label, before anything is written
  if (resumed) require_same_run(*resumed, set, checkpoint_path);
  TrainingPlan plan = during(
      Phase::planning, [&] { return TrainingPlan(set, device, reserve_for(set.model, device), context); });
  if (!set.model.config->train.validate_every && !set.validation.empty()) {
    set.model.config = set.model.config.with([&](Config& config) {
      config.train.validate_every = validation_interval(config.train, plan.validation_cost());
    });
  }
  Checkpoint checkpoint = checkpoint_of(set);
  if (resumed) {
    replan(checkpoint.state = resumed->state, resumed->model.config->train, set.model.config->train);
    load_weights(*resumed, checkpoint_path);
    context.ranks.wait_for_all();  // before rank 0 replaces the file
    checkpoint.best = std::move(resumed->best);
    plan.training().resume(std::exchange(resumed->training, {}), checkpoint.state.steps);
    set.remarks.push_back(fmt::format("resuming after step {}", checkpoint.state.steps));
  }
  checkpoint.training = plan.training().state();

  std::optional<RunReport> page;
  if (folder) during(Phase::planning, [&] { page.emplace(set, device, log); });

  context.stop.set_unsaved_work(true);
  if (folder) during(Phase::writing, [&] { folder->start(checkpoint); });
  introduce(set, plan, log);
  TrainSummary summary = Trainer(plan, set.model, std::move(checkpoint), folder ? &*folder : nullptr,
                                 page ? &*page : nullptr, clock, context)
                             .run();
  summary.seconds = clock.seconds();
  summary.trained = hold_trained(set.model);
  if (final_scores == FinalScores::on_all && !set.whole_validation.empty()) {
    plan.runtime().write(plan.training().model_weights(), set.model.parameters);
    const ComponentRule rule = component_rule_of(set.model.config);
    PredictedLabels labels;
    const bool finds_objects = set.model.config->data.finds_objects();
    summary.validation =
        plan.validate(set.whole_validation, rule.drops_any() || finds_objects ? &labels : nullptr);
    if (finds_objects) {
      add_object_scores(*summary.validation, set.model, set.whole_validation, labels, context);
    } else if (rule.drops_any()) {
      summary.validation =
          ValidationLabels(set.model, set.whole_validation, std::move(labels)).score(rule).overall();
    }
    log.note("the saved model on all validation data: " + describe_headline(*summary.validation));
  }
  return summary;
}

}  // namespace ag
