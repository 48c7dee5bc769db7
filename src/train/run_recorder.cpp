#include "train/run_recorder.h"

#include <algorithm>

#include "base/profiler.h"

namespace ag {
namespace {

constexpr double kSecondsBetweenCheckpoints = 60;
constexpr double kSecondsBetweenReports = 5;

}  // namespace

RunRecorder::RunRecorder(TrainingPlan& plan, const ModelSelection& selection, const Pace& pace,
                         RunFolder* folder, RunReport* report, const Context& context)
    : context_(context),
      plan_(plan),
      selection_(selection),
      pace_(pace),
      folder_(folder),
      report_(report),
      next_report_(kSecondsBetweenReports),
      next_checkpoint_(kSecondsBetweenCheckpoints) {}

void RunRecorder::record_steps(int64_t first_step, std::span<const double> rates,
                               std::span<const double> losses, const Scores* scores) {
  if (!folder_) return;
  const ProfileScope scope(context_.profiler, Phase::writing);
  for (int64_t i = 0; i < std::ssize(losses); ++i) {
    folder_->record(first_step + i, rates[i], losses[i], i + 1 == std::ssize(losses) ? scores : nullptr);
  }
  folder_->flush();
}

bool RunRecorder::is_checkpoint_due(int64_t step) const {
  const TrainConfig& config = selection_.model().config->train;
  return config.checkpoint_every ? step % *config.checkpoint_every == 0 : pace_.seconds() >= next_checkpoint_;
}

void RunRecorder::save_checkpoint(Checkpoint& checkpoint, double started) {
  const ProfileScope scope(context_.profiler, Phase::writing);
  checkpoint.state.seconds = pace_.run_seconds();
  checkpoint.training = {};  // so that the old and the new state are never in memory at once
  checkpoint.training = plan_.training().state();
  if (folder_) folder_->save(checkpoint);
  next_checkpoint_ = next_time(started, kSecondsBetweenCheckpoints);
}

void RunRecorder::write_report(const std::string& status, bool running) {
  if (!report_) return;
  const ProfileScope scope(context_.profiler, Phase::writing);
  const double started = pace_.seconds();
  const std::vector<float> parameters =
      running ? plan_.runtime().read(plan_.training().model_weights()) : selection_.model().parameters;
  const std::optional<Scores>& scores = selection_.best_scores();
  report_->write(folder_->report_path(),
                 {folder_->history(), parameters, scores ? &*scores : nullptr, status, running});
  next_report_ = next_time(started, kSecondsBetweenReports);
}

void RunRecorder::close(bool is_finished) {
  if (folder_) folder_->close(is_finished);
}

// When to repeat a write that began at `started` and has just ended.
double RunRecorder::next_time(double started, double least_interval) const {
  constexpr double kIntervalPerSecondWritten = 50;
  return pace_.seconds() + std::max(least_interval, kIntervalPerSecondWritten * (pace_.seconds() - started));
}

}  // namespace ag
