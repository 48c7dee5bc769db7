#include "train/trainer.h"

#include <algorithm>

#include "base/error.h"
#include "base/profiler.h"
#include "base/text.h"
#include "render/table.h"
#include "train/clean_up_choice.h"
#include "train/object_validation.h"

namespace ag {
namespace {

// The time that the final checkpoint and report take, in steps.
constexpr double kClosingSteps = 5;

}  // namespace

Trainer::Trainer(TrainingPlan& plan, Model& model, Checkpoint checkpoint, RunFolder* folder,
                 RunReport* report, const Stopwatch& clock, const Context& context)
    : context_(context),
      plan_(plan),
      resolved_(model.config),
      checkpoint_(std::move(checkpoint)),
      state_(checkpoint_.state),
      pace_(config_, clock, state_, kClosingSteps + 1.5 * plan.validation_cost(),
            clean_up_seconds(plan.set()) + object_scoring_seconds(model, plan.set().validation)),
      selection_(plan, model, checkpoint_, folder, context),
      recorder_(plan, selection_, pace_, folder, report, context) {}

Trainer::Decision Trainer::decide() const {
  const bool saves = recorder_.is_checkpoint_due(state_.steps);
  const std::vector<Decision> all = context_.ranks.all_gather(
      Decision{pace_.done(), pace_.stride(), pace_.report_due(), saves, context_.stop.code()});
  Decision decision = all.front();
  decision.stop_code = std::ranges::max(all, {}, &Decision::stop_code).stop_code;
  return decision;
}

TrainSummary Trainer::run() {
  selection_.restore_best();
  const ProgressReporter progress(context_.log);
  const double resumed_at = state_.done;
  double voxels = 0;
  Decision next = decide();
  while (next.done < 1 && next.stop_code == 0 && !selection_.should_stop_early()) {
    state_.rate = state_.replanning.ease(learning_rate_at(config_, next.done, next.done + next.stride),
                                         ++state_.steps, next.done);
    voxels += static_cast<double>(plan_.step(rates_.emplace_back(state_.rate), next.done));
    pace_.count_step();
    next = decide();
    state_.done = next.done;
    const bool validates =
        config_.validate_every && (next.done >= 1 || state_.steps % *config_.validate_every == 0);
    if (!validates && !next.reads_losses && !next.saves && next.done < 1) continue;
    finish_steps(validates);
    if (next.saves && next.done < 1) save_progress();
    if (next.done < 1 && recorder_.is_report_due()) recorder_.write_report("Training.", true);
    progress.report((next.done - resumed_at) / (1 - resumed_at), status(), voxels);
  }
  TrainSummary summary{.model = selection_.path()};
  summary.voxels_per_second = voxels / pace_.seconds();
  finish_run(next.stop_code);
  summary.steps = state_.steps;
  summary.saved_step = selection_.saved_step();
  summary.loss = state_.loss;
  summary.validation = selection_.best_scores();
  return summary;
}

// Waits for the device to finish the steps so far, records them, and validates the last if asked.
void Trainer::finish_steps(bool validates) {
  const std::vector<double> losses = plan_.take_losses();
  const auto finite =
      std::ranges::find_if(losses, [](double loss) { return std::isnan(loss); }) - losses.begin();
  const bool diverged = finite < std::ssize(losses);
  const std::optional<Scores> scores =
      validates && !diverged ? std::optional(selection_.validate()) : std::nullopt;
  const int64_t first = state_.steps - std::ssize(losses) + 1;
  recorder_.record_steps(first, rates_, std::span(losses).first(finite), scores ? &*scores : nullptr);
  if (diverged) fail_as_diverged(first + finite);
  if (scores) selection_.consider(*scores, [&] { return checked_weights(); });
  if (!losses.empty()) state_.loss = losses.back();
  rates_.clear();
  pace_.caught_up();
}

// Saves everything and says why the run has ended. Throws Interrupted if it was asked to stop.
void Trainer::finish_run(int stop_code) {
  finish_steps(config_.validate_every && !selection_.has_best() && stop_code == 0);
  save_progress();
  if (stop_code == 0) selection_.add_clean_up();
  recorder_.write_report(fmt::format("{}, with the weights of step {}.",
                                     stop_code != 0 ? context_.log.spell("Stopped by `stop`") : "Finished",
                                     selection_.saved_step()),
                         false);
  if (selection_.should_stop_early())
    context_.log.note(
        fmt::format("stopped early, after {} without a gain", count_of(state_.stale, "validation")));
  if (state_.done >= 1 && config_.steps && state_.steps < *config_.steps) {
    context_.log.note(
        fmt::format("stopped by train.max_seconds, after {} of {} steps", state_.steps, *config_.steps));
  }
  recorder_.close(stop_code == 0);
  if (stop_code == 0) return;
  if (!selection_.path().empty()) {
    context_.log.note(
        fmt::format("stopped after step {}; {} has the weights of step {}, and `resume` goes on from here",
                    state_.steps, selection_.path().string(), selection_.saved_step()));
  }
  throw Interrupted(stop_code);
}

// The current weights, for saving. They are tried first, since no loss has yet shown whether the last step's
// update has ruined them.
std::vector<float> Trainer::checked_weights() {
  std::vector<float> parameters = plan_.runtime().read(plan_.training().model_weights());
  const bool finite = std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); });
  if (state_.steps > 0 && !(finite && plan_.weights_work())) fail_as_diverged(state_.steps + 1);
  return parameters;
}

// Saves the checkpoint. Until there has been a validation, the latest weights also become the model.
void Trainer::save_progress() {
  const double started = pace_.seconds();
  std::vector<float> parameters = checked_weights();
  if (!selection_.has_best()) selection_.save(std::move(parameters), state_.steps);
  recorder_.save_checkpoint(checkpoint_, started);
}

// The loss of `step` is not finite, so the update of the step before it has ruined the weights. The last good
// weights are therefore those from two steps back.
void Trainer::fail_as_diverged(int64_t step) {
  if (!selection_.has_best())
    selection_.save(plan_.runtime().read(plan_.training().last_good_weights()),
                    std::max<int64_t>(step - 2, 0));
  recorder_.write_report(fmt::format("Failed: the loss or its gradient is not finite at step {}.", step),
                         false);
  throw std::runtime_error(
      fmt::format("the loss or its gradient is not finite at step {}; lower train.learning_rate or set "
                  "train.clip. The failed run's model has the weights of step {}",
                  step, selection_.saved_step()));
}

std::string Trainer::status() const {
  return fmt::format("step {}{}  loss {}", state_.steps,
                     config_.steps ? fmt::format("/{}", *config_.steps) : "", format_score(state_.loss));
}

}  // namespace ag
