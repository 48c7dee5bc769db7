#include "train/model_selection.h"

#include <utility>

#include "base/profiler.h"
#include "train/clean_up_choice.h"
#include "train/object_validation.h"

namespace ag {
namespace {

std::vector<StoredScore> for_model_file(const Scores& scores) {
  std::vector<StoredScore> stored;
  const auto add = [&](const char* group, int64_t part, const Figures& figures) {
    for (const Figure& figure : figures) {
      if (std::isfinite(figure.value)) stored.push_back({group, part, figure.key, figure.value});
    }
  };
  add("overall", 0, scores.figures);
  if (scores.coverage.is_sparse())
    add("overall", 0, {{"unlabelled", "", scores.coverage.unlabelled_share()}});
  for (const PartScores& part : scores.parts)
    add(scores.head == Head::linear ? "channels" : "classes", part.label, part.figures);
  for (const PartScores& region : scores.regions) add("regions", region.label, region.figures);
  return stored;
}

}  // namespace

ModelSelection::ModelSelection(TrainingPlan& plan, Model& model, Checkpoint& checkpoint,
                               const RunFolder* folder, const Context& context)
    : context_(context),
      plan_(plan),
      model_(model),
      state_(checkpoint.state),
      best_weights_(checkpoint.best),
      path_(folder ? folder->model_path() : "") {}

// The scores are computed again, so that they can be compared with later ones even on another device. The
// model file is written again, since the run may have replaced it after the checkpoint was saved.
void ModelSelection::restore_best() {
  if (!has_best()) return;
  Runtime& runtime = plan_.runtime();
  Training& training = plan_.training();
  const std::vector<float> current = runtime.read(training.model_weights());
  runtime.write(training.model_weights(), best_weights_);
  best_scores_ = validate();
  best_labels_ = std::exchange(latest_labels_, {});
  runtime.write(training.model_weights(), current);
  save(best_weights_, state_.best_step);
}

Scores ModelSelection::validate() {
  const TrainingSet& set = plan_.set();
  const bool keeps_labels = scores_clean_up(set) || model_.config->data.finds_objects();
  return plan_.validate(set.validation, keeps_labels ? &latest_labels_ : nullptr);
}

void ModelSelection::add_clean_up() {
  if (!has_best()) return;
  std::optional<Scores> cleaned;
  {
    const ProfileScope scope(context_.profiler, Phase::planning);
    if (model_.config->data.finds_objects()) {
      cleaned = best_scores_;
      add_object_scores(*cleaned, model_, plan_.set().validation, std::exchange(best_labels_, {}), context_);
    } else {
      cleaned = settle_clean_up(model_, plan_.set(), std::exchange(best_labels_, {}), context_);
    }
  }
  if (!cleaned) return;
  best_scores_ = cleaned;
  save(best_weights_, state_.best_step);
}

void ModelSelection::consider(const Scores& scores, const std::function<std::vector<float>()>& read_weights) {
  // The later model wins a tie, and also wins if the earlier one has no score.
  const double earlier = best_scores_ ? best_scores_->badness() : NAN;
  // The Dice of each class that validation lacks may have risen meanwhile, by up to 1. The earlier model
  // stays only if its lead is more than that could make up.
  const double unseen = plan_.set().unvalidated_share;
  const bool gains = std::isnan(earlier) || scores.badness() < earlier + unseen / (1 - unseen);
  const bool best = gains || scores.badness() == earlier;
  state_.stale = gains ? 0 : state_.stale + 1;
  if (best) {
    best_weights_ = read_weights();
    best_scores_ = scores;
    save(best_weights_, state_.steps);
    state_.best_step = state_.steps;
    best_labels_ = std::exchange(latest_labels_, {});
  }
  context_.log.note(fmt::format("step {}: validation {}{}", state_.steps, describe_headline(scores),
                                best ? " (saved)" : ""));
}

void ModelSelection::save(std::vector<float> parameters, int64_t step) {
  const ProfileScope scope(context_.profiler, Phase::writing);
  model_.parameters = std::move(parameters);
  model_.step = step;
  model_.scores = best_scores_ ? for_model_file(*best_scores_) : std::vector<StoredScore>();
  if (!path_.empty()) save_model(model_, path_);
  saved_step_ = step;
}

bool ModelSelection::should_stop_early() const {
  const TrainConfig& config = model_.config->train;
  return config.patience && state_.stale >= *config.patience;
}

}  // namespace ag
