#pragma once

#include "train/run_folder.h"
#include "train/training_plan.h"

namespace ag {

// Chooses the weights that go into a run's model file: those with the best validation scores, or the latest
// until there has been a validation. It keeps its state in the checkpoint, so that a resumed run chooses
// alike.
class ModelSelection {
 public:
  // `folder` is null on the ranks that write no files.
  ModelSelection(TrainingPlan& plan, Model& model, Checkpoint& checkpoint, const RunFolder* folder,
                 const Context& context);

  // For a resumed run: validates and saves the best weights of the checkpoint, if it has any.
  void restore_best();

  // Scores the current weights, and keeps the labels that they predict if add_clean_up() will need them.
  Scores validate();

  // Takes the scores that validate() has just given. If they are the best so far, it saves the weights that
  // `read_weights` returns.
  void consider(const Scores& scores, const std::function<std::vector<float>()>& read_weights);

  // At the end of a run: gives the saved model its clean-up, and makes best_scores() those with it. A model
  // that finds objects has none, and gets the scores of its objects instead.
  void add_clean_up();

  // Makes these weights the model's, and writes its file.
  void save(std::vector<float> parameters, int64_t step);

  bool has_best() const { return state_.best_step >= 0; }

  // Whether train.patience validations in a row have brought no gain.
  bool should_stop_early() const;

  const Model& model() const { return model_; }
  const std::filesystem::path& path() const { return path_; }
  int64_t saved_step() const { return saved_step_; }
  const std::optional<Scores>& best_scores() const { return best_scores_; }

 private:
  const Context& context_;
  TrainingPlan& plan_;
  Model& model_;
  RunState& state_;
  std::vector<float>& best_weights_;
  std::filesystem::path path_;  // of the model file; empty if this rank does not write it
  int64_t saved_step_ = -1;
  std::optional<Scores> best_scores_;
  PredictedLabels latest_labels_;
  PredictedLabels best_labels_;
};

}  // namespace ag
