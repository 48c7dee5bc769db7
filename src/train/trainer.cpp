#include "train/trainer.h"

#include <algorithm>

#include "base/error.h"
#include "base/profiler.h"
#include "base/text.h"
#include "render/table.h"

namespace ag {
namespace {

// Saves and pages each take at most a fiftieth of the time.
constexpr double kSecondsBetweenSaves = 60;
constexpr double kSecondsBetweenPages = 5;
constexpr double kLeastPause = 50;
constexpr double kClosingSteps = 5;  // that the last of each is worth

}  // namespace

Trainer::Trainer(TrainingPlan& plan, Model& model, Checkpoint checkpoint, RunFolder* folder, RunReport* page,
                 const Stopwatch& clock, const Context& context)
    : context_(context),
      plan_(plan),
      training_(plan.training()),
      model_(model),
      config_(model.config.train),
      checkpoint_(std::move(checkpoint)),
      state_(checkpoint_.state),
      folder_(folder),
      page_(page),
      pace_(config_, clock, state_, kClosingSteps + 1.5 * plan.validation_cost()),
      summary_{.model = folder ? folder->model_path() : ""},
      next_page_(kSecondsBetweenPages),
      next_save_(kSecondsBetweenSaves) {}

Trainer::Decision Trainer::decide() const {
  const bool saves = config_.checkpoint_every ? state_.steps % *config_.checkpoint_every == 0
                                              : pace_.seconds() >= next_save_;
  const std::vector<Decision> all = context_.ranks.all_gather(
      Decision{pace_.done(), pace_.stride(), pace_.report_due(), saves, context_.stop.code()});
  Decision decision = all.front();
  decision.stop_code = std::ranges::max(all, {}, &Decision::stop_code).stop_code;
  return decision;
}

TrainSummary Trainer::run() {
  recall_best();
  const ProgressReporter progress(context_.log);
  const double resumed_at = state_.done;
  double voxels = 0;
  Decision next = decide();
  const auto is_patient = [&] { return !config_.patience || state_.stale < *config_.patience; };
  while (next.done < 1 && next.stop_code == 0 && is_patient()) {
    state_.rate = state_.replanning.ease(learning_rate_at(config_, next.done, next.done + next.stride),
                                         ++state_.steps, next.done);
    voxels += static_cast<double>(plan_.step(rates_.emplace_back(state_.rate)));
    pace_.count_step();
    next = decide();
    state_.done = next.done;
    const bool validates =
        config_.validate_every && (next.done >= 1 || state_.steps % *config_.validate_every == 0);
    if (!validates && !next.reports && !next.saves && next.done < 1) continue;
    report(validates);
    if (next.saves && next.done < 1) save_progress();
    if (next.done < 1 && pace_.seconds() >= next_page_) write_page("Training.", true);
    progress.report((next.done - resumed_at) / (1 - resumed_at), status(), voxels);
  }
  summary_.voxels_per_second = voxels / pace_.seconds();
  report(config_.validate_every && state_.best_step < 0 && next.stop_code == 0);
  save_progress();
  write_page(fmt::format("{}, with the weights of step {}.",
                         next.stop_code != 0 ? context_.log.spell("Stopped by `stop`") : "Finished",
                         summary_.saved_step),
             false);
  if (!is_patient())
    context_.log.note(
        fmt::format("stopped early, after {} without a gain", count_of(state_.stale, "validation")));
  if (state_.done >= 1 && config_.steps && state_.steps < *config_.steps) {
    context_.log.note(
        fmt::format("stopped by train.max_seconds, after {} of {} steps", state_.steps, *config_.steps));
  }
  if (folder_) folder_->close(next.stop_code == 0);
  if (next.stop_code != 0) {
    context_.log.note(
        fmt::format("stopped after step {}; {} has the weights of step {}, and `resume` goes on from here",
                    state_.steps, summary_.model.string(), summary_.saved_step));
    throw Interrupted(next.stop_code);
  }
  summary_.steps = state_.steps;
  summary_.loss = state_.loss;
  return summary_;
}

// Its scores are found again, so that they compare with later ones even on another device. The model file may
// be from after the checkpoint.
void Trainer::recall_best() {
  if (state_.best_step < 0) return;
  Runtime& runtime = plan_.runtime();
  const std::vector<float> current = runtime.read(training_.model_weights());
  runtime.write(training_.model_weights(), checkpoint_.best);
  summary_.validation = plan_.validate();
  runtime.write(training_.model_weights(), current);
  write_model(checkpoint_.best, state_.best_step);
}

// Waits for the steps so far, records them, and validates the last if asked.
void Trainer::report(bool validates) {
  const std::vector<double> losses = plan_.take_losses();
  const auto finite =
      std::ranges::find_if(losses, [](double loss) { return std::isnan(loss); }) - losses.begin();
  const bool diverged = finite < std::ssize(losses);
  const std::optional<Scores> scores =
      validates && !diverged ? std::optional(plan_.validate()) : std::nullopt;
  const int64_t first = state_.steps - std::ssize(losses) + 1;
  if (folder_) {
    const ProfileScope scope(context_.profiler, Phase::writing);
    for (int64_t i = 0; i < finite; ++i) {
      folder_->record(first + i, rates_[i], losses[i], scores && i + 1 == finite ? &*scores : nullptr);
    }
    folder_->flush();
  }
  if (diverged) diverge(first + finite);
  if (scores) judge(*scores);
  if (!losses.empty()) state_.loss = losses.back();
  rates_.clear();
  pace_.caught_up();
}

void Trainer::judge(const Scores& scores) {
  // A later model wins a tie, and also when there is no figure to go by.
  const double earlier = summary_.validation ? summary_.validation->badness() : NAN;
  // Classes that validation lacks may have gained meanwhile, each by a Dice of up to 1. The earlier model
  // stays only if its lead is more than that could make up.
  const double unseen = plan_.set().unvalidated_share;
  const bool gains = std::isnan(earlier) || scores.badness() < earlier + unseen / (1 - unseen);
  const bool best = gains || scores.badness() == earlier;
  state_.stale = gains ? 0 : state_.stale + 1;
  if (best) {
    write_model(checkpoint_.best = working_parameters(), state_.steps);
    state_.best_step = state_.steps;
    summary_.validation = scores;
  }
  context_.log.note(fmt::format("step {}: validation {}{}", state_.steps, describe_headline(scores),
                                best ? " (saved)" : ""));
}

// The last step may have ruined them, which no loss has shown yet.
std::vector<float> Trainer::working_parameters() {
  std::vector<float> parameters = plan_.runtime().read(training_.model_weights());
  const bool finite = std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); });
  if (state_.steps > 0 && !(finite && plan_.weights_work())) diverge(state_.steps + 1);
  return parameters;
}

void Trainer::write_model(std::vector<float> parameters, int64_t step) {
  const ProfileScope scope(context_.profiler, Phase::writing);
  model_.parameters = std::move(parameters);
  if (folder_) save_model(model_, summary_.model);
  summary_.saved_step = step;
}

// Until one has been validated, the model is the latest.
void Trainer::save_progress() {
  const double start = pace_.seconds();
  std::vector<float> parameters = working_parameters();
  if (state_.best_step < 0) write_model(std::move(parameters), state_.steps);
  const ProfileScope scope(context_.profiler, Phase::writing);
  state_.seconds = pace_.run_seconds();
  checkpoint_.training = {};  // so that the two are never held at once
  checkpoint_.training = training_.state();
  if (folder_) folder_->save(checkpoint_);
  next_save_ = pace_.seconds() + std::max(kSecondsBetweenSaves, kLeastPause * (pace_.seconds() - start));
}

void Trainer::write_page(const std::string& status, bool running) {
  if (!page_) return;
  const ProfileScope scope(context_.profiler, Phase::writing);
  const double start = pace_.seconds();
  const std::vector<float> parameters =
      running ? plan_.runtime().read(training_.model_weights()) : model_.parameters;
  page_->write(folder_->report_path(),
               {folder_->history(), parameters, summary_.validation ? &*summary_.validation : nullptr, status,
                running});
  next_page_ = pace_.seconds() + std::max(kSecondsBetweenPages, kLeastPause * (pace_.seconds() - start));
}

// The weights that this step started from are to blame, and those are the step before's.
void Trainer::diverge(int64_t step) {
  if (state_.best_step < 0)
    write_model(plan_.runtime().read(training_.last_good_weights()), std::max<int64_t>(step - 2, 0));
  write_page(fmt::format("Failed: the loss or its gradient is not finite at step {}.", step), false);
  throw std::runtime_error(
      fmt::format("the loss or its gradient is not finite at step {}; lower train.learning_rate or set "
                  "train.clip. The failed run's model has the weights of step {}",
                  step, summary_.saved_step));
}

std::string Trainer::status() const {
  return fmt::format("step {}{}  loss {}", state_.steps,
                     config_.steps ? fmt::format("/{}", *config_.steps) : "", format_score(state_.loss));
}

}  // namespace ag
