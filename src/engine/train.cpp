#include "engine/train.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "config/names.h"
#include "config/reader.h"
#include "data/sampler.h"
#include "engine/evaluate.h"
#include "engine/interrupt.h"
#include "engine/run_folder.h"
#include "engine/schedule.h"
#include "engine/training_set.h"
#include "model/training.h"
#include "report/progress.h"
#include "report/table.h"

namespace ag {
namespace {

// A forward pass costs about a third of a training step.
constexpr double kForwardShare = 1.0 / 3;

double total_voxels(std::span<const Volume> volumes) {
  double voxels = 0;
  for (const Volume& volume : volumes) voxels += static_cast<double>(volume.voxels());
  return voxels;
}

// The validation volumes and their plan.
class Validation {
 public:
  Validation(Runtime& runtime, const TrainingSet& set, const TiledPlan& plan, const Tensor& weights)
      : set_(set),
        feeder_(runtime, set.validation),
        scorer_(runtime, plan, set.model.config.data.task, weights) {
    for (const Volume& volume : set.validation) sums_.push_back(scorer_.start(volume));
  }

  Scores run() {
    for (size_t i = 0; i < sums_.size(); ++i)
      sums_[i].tallies = scorer_.tally(feeder_, i, set_.validation[i].extent);
    return evaluation_of(sums_, set_.model.config.data, set_.model.normalization.target).overall;
  }

 private:
  const TrainingSet& set_;
  Feeder feeder_;
  Scorer scorer_;
  std::vector<FileSums> sums_;
};

class Trainer {
 public:
  Trainer(TrainingSet& set, const Device& device, const Stopwatch& clock)
      : model_(set.model),
        config_(set.model.config.train),
        clock_(clock),
        sampler_(set.train, *config_.patch, config_.seed),
        runtime_(device.backend(), model_.network(), config_.precision),
        feeder_(runtime_, set.train) {
    const int64_t capacity = sampler_.most_voxels();
    const size_t memory = device.plan_memory(set.bytes);
    require_memory(capacity, memory);
    training_.emplace(runtime_, capacity, config_);
    training_->start(model_.parameters);
    summary_.task = model_.config.data.task;
    if (!set.validation.empty()) plan_validation(set, capacity, memory);
  }

  TrainSummary run(RunFolder& folder) {
    summary_.model = folder.model_path();
    started_at_ = reported_at_ = clock_.seconds();
    Progress progress;
    for (double done = fraction_done(); done < 1 && !interrupted();) {
      step(done);
      done = fraction_done();
      const bool validates = validation_ && (done >= 1 || training_->steps() % *config_.validate_every == 0);
      const bool due = clock_.seconds() - reported_at_ > 0.1 || std::ssize(rates_) == kLossHistory;
      if (!validates && !due && done < 1) continue;
      report(folder, validates);
      progress.show(done, status(), voxels_);
    }
    report(folder, validation_ && summary_.saved_step < 0 && !interrupted());
    if (summary_.saved_step < 0) save(training_->model_weights(), training_->steps());
    if (interrupted()) note(fmt::format("stopped after step {}; {}", training_->steps(), what_is_saved()));
    stop_if_interrupted();
    summary_.steps = training_->steps();
    summary_.seconds = clock_.seconds();
    summary_.voxels_per_second = voxels_ / (summary_.seconds - started_at_);
    return summary_;
  }

 private:
  void require_memory(int64_t capacity, size_t memory) const {
    const size_t needed = runtime_.memory_needed([&](Runtime& trial) { Training(trial, capacity, config_); });
    if (needed > memory) {
      refuse(
          "a training step on {} voxels needs {} of memory, and {} is left; lower train.patch or "
          "model.channels",
          capacity, describe_bytes(needed), describe_bytes(memory));
    }
  }

  void plan_validation(const TrainingSet& set, int64_t training_capacity, size_t memory) {
    const std::vector<Extent> extents = extents_of(set.validation);
    // The tiles set the order of summation, so they follow the config alone and never the memory at hand.
    const auto build = [&](Runtime& trial, int64_t capacity) {
      const Training training(trial, training_capacity, config_);
      Scoring(trial, capacity, summary_.task, trial.weights());
    };
    const TiledPlan plan =
        fit_tiles(runtime_, extents, patch_within(extents, std::max<int64_t>(2 * training_capacity, 1 << 20)),
                  memory, build);
    validation_.emplace(runtime_, set, plan, training_->model_weights());
    validation_cost_ = kForwardShare * total_voxels(set.validation) /
                       static_cast<double>(sampler_.mean_voxels() * config_.batch);
    // Up to twenty validations, in no more than about a tenth of the time.
    const auto affordable = static_cast<int64_t>(std::ceil(10 * validation_cost_));
    if (!config_.validate_every)
      config_.validate_every = std::max(affordable, config_.steps ? *config_.steps / 20 : 100);
  }

  // By steps where they are given. The time limit keeps back enough for one more step and the last
  // validation.
  double fraction_done() const {
    const auto steps = static_cast<double>(training_->steps());
    if (config_.steps && training_->steps() == *config_.steps) return 1;
    const double by_steps = config_.steps ? steps / static_cast<double>(*config_.steps) : 0;
    if (!config_.max_seconds || steps == 0) return by_steps;
    const double spent = clock_.seconds() - started_at_;
    const double allowed = *config_.max_seconds - started_at_ - spent / steps * (1 + 2 * validation_cost_);
    if (spent >= allowed) return 1;
    return config_.steps ? by_steps : spent / allowed;
  }

  void step(double done) {
    const int64_t steps = training_->steps();
    for (int i = 0; i < config_.batch; ++i) {
      const Sampler::Draw draw = sampler_.draw(steps * config_.batch + i);
      Sample sample = feeder_.sample(draw.volume, draw.box);
      sample.random_key = draw.random_key;
      sample.opens_batch = i == 0;
      training_->add_sample(sample);
      voxels_ += static_cast<double>(sample.grid.voxels());
    }
    const double stride = config_.steps ? 1 / static_cast<double>(*config_.steps)
                          : steps > 0   ? done / static_cast<double>(steps)
                                        : 1e-3;
    training_->update(rates_.emplace_back(learning_rate_at(config_, done, done + stride)));
  }

  // Waits for the steps so far, records them, and validates the last if asked.
  void report(RunFolder& folder, bool validates) {
    const std::vector<double> losses = training_->take_losses();
    const auto finite =
        std::ranges::find_if(losses, [](double loss) { return std::isnan(loss); }) - losses.begin();
    const bool diverged = finite < std::ssize(losses);
    const std::optional<Scores> scores = validates && !diverged ? std::optional(validate()) : std::nullopt;
    const int64_t first = training_->steps() - std::ssize(losses) + 1;
    for (int64_t i = 0; i < finite; ++i)
      folder.record(first + i, rates_[i], losses[i], scores && i + 1 == finite ? &*scores : nullptr);
    folder.flush();
    if (diverged) diverge(first + finite);
    if (!losses.empty()) summary_.loss = losses.back();
    rates_.clear();
    reported_at_ = clock_.seconds();
  }

  Scores validate() {
    Scores scores = validation_->run();
    // A later model wins a tie, and also when there is no figure to go by.
    const bool best = !summary_.validation || std::isnan(summary_.validation->badness) ||
                      scores.badness <= summary_.validation->badness;
    if (best) {
      save(training_->model_weights(), training_->steps());
      summary_.validation = scores;
    }
    note(fmt::format("step {}: validation {}{}", training_->steps(), describe_headline(scores, summary_.task),
                     best ? " (saved)" : ""));
    return scores;
  }

  void save(const Tensor& weights, int64_t step) {
    std::vector<float> parameters = runtime_.read(weights);
    if (!std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); })) diverge(step + 1);
    model_.parameters = std::move(parameters);
    save_model(model_, summary_.model);
    summary_.saved_step = step;
  }

  [[noreturn]] void diverge(int64_t step) {
    if (summary_.saved_step < 0) {
      model_.parameters = runtime_.read(training_->last_good_weights());
      save_model(model_, summary_.model);
      summary_.saved_step = std::max<int64_t>(step - 2, 0);
    }
    throw std::runtime_error(fmt::format(
        "the loss or its gradient is not finite at step {}; lower train.learning_rate or set train.clip. {}",
        step, what_is_saved()));
  }

  std::string what_is_saved() const {
    return fmt::format("{} has the weights of step {}", summary_.model.string(), summary_.saved_step);
  }

  std::string status() const {
    return fmt::format("step {}{}  loss {}", training_->steps(),
                       config_.steps ? fmt::format("/{}", *config_.steps) : "", format_score(summary_.loss));
  }

  Model& model_;
  TrainConfig& config_;
  const Stopwatch& clock_;
  Sampler sampler_;
  Runtime runtime_;
  Feeder feeder_;
  std::optional<Training> training_;
  std::optional<Validation> validation_;
  double validation_cost_ = 0;  // in training steps
  std::vector<double> rates_;   // of the steps not yet recorded
  double started_at_ = 0;
  double reported_at_ = 0;
  double voxels_ = 0;
  TrainSummary summary_;
};

void introduce(const TrainingSet& set, const Device& device) {
  const Config& config = set.model.config;
  note("device: " + device.backend().name());
  note(fmt::format(
      "data: {} to train on and {} to validate, normalize {}{}", count_of(set.train.size(), "volume"),
      set.validation.size(), name_of(*config.data.normalize),
      config.data.classes.empty() ? "" : fmt::format(", classes {}", fmt::join(config.data.classes, " "))));
  note("model: " + set.model.network().describe());
  note(fmt::format("training: {}, {} at {}, {} schedule, batch {}, patch {}", name_of(config.train.loss),
                   name_of(config.train.optimizer), config.train.learning_rate,
                   name_of(config.train.schedule), config.train.batch,
                   config.train.patch == kWholeVolume ? "whole" : describe(*config.train.patch)));
}

}  // namespace

TrainSummary train(const TrainRequest& request) {
  const Stopwatch clock;
  const Config config = read_config(request.config, request.overrides, ConfigUse::train);
  if (!request.overwrite) RunFolder::require_free(request.folder);
  const Device device(request.device, config.train.precision);
  TrainingSet set(config, device);
  Trainer trainer(set, device, clock);
  catch_interrupts();
  RunFolder folder(request.folder, set.model.config);
  introduce(set, device);
  return trainer.run(folder);
}

}  // namespace ag
