#include "engine/train.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "config/names.h"
#include "config/reader.h"
#include "engine/interrupt.h"
#include "engine/pace.h"
#include "engine/run_folder.h"
#include "engine/schedule.h"
#include "engine/training_plan.h"
#include "report/table.h"

namespace ag {
namespace {

// Steps, validates and saves until the run is over.
class Trainer {
 public:
  Trainer(TrainingPlan& plan, Model& model, RunFolder& folder, const Stopwatch& clock)
      : plan_(plan),
        training_(plan.training()),
        model_(model),
        config_(model.config.train),
        folder_(folder),
        pace_(config_, clock, 1 + 1.5 * plan.validation_cost()),
        summary_{.model = folder.model_path()} {}

  TrainSummary run() {
    Progress progress;
    double voxels = 0;
    for (double done = pace_.done(); done < 1 && !interrupted() && stale_ != config_.patience;) {
      voxels += static_cast<double>(
          plan_.step(rates_.emplace_back(learning_rate_at(config_, done, done + pace_.stride()))));
      pace_.count_step();
      done = pace_.done();
      const bool validates =
          config_.validate_every && (done >= 1 || training_.steps() % *config_.validate_every == 0);
      if (!validates && !pace_.report_due() && done < 1) continue;
      report(validates);
      progress.show(done, status(), voxels);
    }
    report(config_.validate_every && summary_.saved_step < 0 && !interrupted());
    if (summary_.saved_step < 0) save();
    if (stale_ == config_.patience) {
      note(fmt::format("stopped early, after {} without a gain", count_of(stale_, "validation")));
    }
    if (interrupted()) note(fmt::format("stopped after step {}; {}", training_.steps(), what_is_saved()));
    stop_if_interrupted();
    summary_.steps = training_.steps();
    summary_.voxels_per_second = voxels / pace_.seconds();
    return summary_;
  }

 private:
  // Waits for the steps so far, records them, and validates the last if asked.
  void report(bool validates) {
    const std::vector<double> losses = training_.take_losses();
    const auto finite =
        std::ranges::find_if(losses, [](double loss) { return std::isnan(loss); }) - losses.begin();
    const bool diverged = finite < std::ssize(losses);
    const std::optional<Scores> scores = validates && !diverged ? std::optional(validate()) : std::nullopt;
    const int64_t first = training_.steps() - std::ssize(losses) + 1;
    for (int64_t i = 0; i < finite; ++i) {
      folder_.record(first + i, rates_[i], losses[i], scores && i + 1 == finite ? &*scores : nullptr);
    }
    folder_.flush();
    if (diverged) diverge(first + finite);
    if (!losses.empty()) summary_.loss = losses.back();
    rates_.clear();
    pace_.caught_up();
  }

  Scores validate() {
    Scores scores = plan_.validate();
    // A later model wins a tie, and also when there is no figure to go by.
    const double earlier = summary_.validation ? summary_.validation->badness() : NAN;
    const bool gains = std::isnan(earlier) || scores.badness() < earlier;
    const bool best = gains || scores.badness() == earlier;
    stale_ = gains ? 0 : stale_ + 1;
    if (best) {
      save();
      summary_.validation = scores;
    }
    note(fmt::format("step {}: validation {}{}", training_.steps(), describe_headline(scores),
                     best ? " (saved)" : ""));
    return scores;
  }

  void save() {
    std::vector<float> parameters = plan_.runtime().read(training_.model_weights());
    const bool finite = std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); });
    if (training_.steps() > 0 && !(finite && plan_.weights_work())) diverge(training_.steps() + 1);
    write_model(std::move(parameters), training_.steps());
  }

  void write_model(std::vector<float> parameters, int64_t step) {
    model_.parameters = std::move(parameters);
    save_model(model_, summary_.model);
    summary_.saved_step = step;
  }

  // The weights that this step started from are to blame, and those are the step before's.
  [[noreturn]] void diverge(int64_t step) {
    if (summary_.saved_step < 0) {
      write_model(plan_.runtime().read(training_.last_good_weights()), std::max<int64_t>(step - 2, 0));
    }
    throw std::runtime_error(fmt::format(
        "the loss or its gradient is not finite at step {}; lower train.learning_rate or set train.clip. {}",
        step, what_is_saved()));
  }

  std::string what_is_saved() const {
    return fmt::format("{} has the weights of step {}", summary_.model.string(), summary_.saved_step);
  }

  std::string status() const {
    return fmt::format("step {}{}  loss {}", training_.steps(),
                       config_.steps ? fmt::format("/{}", *config_.steps) : "", format_score(summary_.loss));
  }

  TrainingPlan& plan_;
  Training& training_;
  Model& model_;
  const TrainConfig& config_;
  RunFolder& folder_;
  Pace pace_;
  TrainSummary summary_;
  int64_t stale_ = 0;          // validations since the last gain
  std::vector<double> rates_;  // of the steps not yet recorded
};

// A twentieth of the steps, or 100 of an unknown number, unless that would take over a fortieth of the time.
int64_t validation_interval(const TrainConfig& config, double cost) {
  return std::max(static_cast<int64_t>(std::ceil(40 * cost)), config.steps ? *config.steps / 20 : 100);
}

void introduce(const TrainingSet& set, const TrainingPlan& plan) {
  const Config& config = set.model.config;
  note(fmt::format("data: {} to train on and {} to validate{}, normalize {}",
                   count_of(set.train.size(), "volume"), set.validation.size(), plan.placement(),
                   name_of(*config.data.normalize)));
  for (const std::string& remark : set.remarks) note(remark);
  std::vector<std::string> augment;
  for (const Augment kind : config.train.augment) augment.push_back(name_of(kind));
  note("model: " + set.model.network().describe());
  note(fmt::format("training: {}, {} at {}, {} schedule, batch {}, patch {}, augment [{}]",
                   name_of(config.train.loss), name_of(config.train.optimizer), config.train.learning_rate,
                   name_of(config.train.schedule), config.train.batch,
                   config.train.patch == kWholeVolume ? "whole" : describe(*config.train.patch),
                   list_some(augment)));
}

}  // namespace

TrainSummary train(const TrainRequest& request) {
  const Stopwatch clock;
  const Config config = read_config(request.config, request.overrides, ConfigUse::train);
  if (!request.overwrite) RunFolder::require_free(request.folder);
  const Device device(request.device);
  TrainingSet set(config, device);
  TrainingPlan plan(set, device);
  TrainConfig& resolved = set.model.config.train;
  if (!resolved.validate_every && !set.validation.empty()) {
    resolved.validate_every = validation_interval(resolved, plan.validation_cost());
  }

  catch_interrupts();
  RunFolder folder(request.folder, set.model.config);
  introduce(set, plan);
  TrainSummary summary = Trainer(plan, set.model, folder, clock).run();
  summary.seconds = clock.seconds();
  return summary;
}

}  // namespace ag
