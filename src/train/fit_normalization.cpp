#include "train/fit_normalization.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "data/trusted_target.h"
#include "train/fine_tuning.h"
#include "train/share_out.h"

namespace ag {
namespace {

// Returns what is trusted of each channel of the target; nothing if all of it is taken as it is.
std::vector<TrustedTarget> resolve_normalization(Model& model, std::span<const Volume> train,
                                                 std::span<const Volume> validation, const Model* start) {
  const DataConfig& data = model.config->data;
  model.normalization.mode = *data.normalize;
  if (data.normalize == Normalize::dataset) model.normalization.input = standardising(train, &Survey::input);
  if (data.normalize == Normalize::robust) {
    const bool is_inherited = start && std::ssize(start->normalization.robust.references) == model.inputs;
    model.normalization.robust =
        RobustScaling(train, data, is_inherited ? &start->normalization.robust : nullptr);
  }
  if (data.task != Task::regress || !data.normalize_target) return {};
  if (data.normalize != Normalize::robust) {
    model.normalization.target = standardising(train, &Survey::target);
    return {};
  }
  std::vector<TrustedTarget> targets = trusted_targets(train, validation, data.lead > 0);
  model.normalization.target = {};
  for (const TrustedTarget& target : targets)
    model.normalization.target.add_channel(target.moments.mean, target.moments.deviation());
  return targets;
}

// A change is not shifted, so that an output of zero means none. Values that have a floor at zero are not
// shifted either, so that no rounding takes them below it.
void scale_encoded_target(Model& model, std::span<const Volume> train) {
  const Coding coding = model.coding();
  Normalization& normalization = model.normalization;
  if (!coding.changes_predictions() || normalization.target.scale.empty()) return;
  std::vector<Moments> values;
  for (const Volume& volume : train) add_each(values, volume.survey.true_values());
  for (int c = 0; c < model.outputs; ++c) {
    normalization.true_target.add_channel(coding.is_never_negative(c) ? 0 : values[c].mean,
                                          values[c].deviation());
    if (coding.base_of(c) == InputChannel::kNone) continue;
    double& scale = normalization.target.scale[c];
    const double mean = std::exchange(normalization.target.offset[c], 0);
    // A constant change was given the scale 1.
    if (mean != 0) scale = std::hypot(scale == 1 ? 0 : scale, mean);
  }
}

// The model's file does not keep these bounds, so `evaluate` scores the targets as they are.
void bound_targets(Scaling& scaling, std::span<const TrustedTarget> targets,
                   std::vector<std::string>& remarks) {
  if (std::ranges::all_of(targets, &std::vector<std::string>::empty, &TrustedTarget::hot_volumes)) return;
  for (int c = 0; c < std::min(std::ssize(targets), std::ssize(scaling.scale)); ++c) {
    const auto [low, high] = targets[c].bounds;
    scaling.bounds.push_back({scaling.apply(c, low), scaling.apply(c, high)});
    if (targets[c].hot_volumes.empty()) continue;
    remarks.push_back(
        fmt::format("warning: while training, channel {} of the target is clipped to {:.4g} to {:.4g}, for "
                    "its hot voxels in {}",
                    c, low, high, list_some(targets[c].hot_volumes)));
  }
}

// A resumed run keeps its normalisation, since a later release may fit the same volumes a little differently.
// If the run has changed, require_same_run refuses it later.
void keep_normalization(Model& model, const Model& resumed) {
  const auto outline = [](const Model& one) {
    return std::tuple(one.inputs, one.outputs, one.config->data.task, one.normalization.mode);
  };
  if (outline(model) == outline(resumed)) model.normalization = resumed.normalization;
}

void remark_on_intensities(const Model& model, std::span<Volume* const> volumes,
                           std::vector<std::string>& remarks) {
  remarks.push_back("intensities: " + model.normalization.robust.describe());
  std::vector<std::string> rescaled;
  for (const Volume* volume : volumes) {
    if (!model.normalization.objection(volume->survey).empty()) rescaled.push_back(volume->name);
  }
  if (!rescaled.empty())
    remarks.push_back(
        "warning: these seem to be on another scale than the rest, and are brought to theirs: " +
        list_some(rescaled));
}

}  // namespace

void fit_normalization(Model& model, std::span<const Volume> train, std::span<const Volume> validation,
                       const Model* start, const Model* resumed, std::vector<std::string>& remarks) {
  const std::vector<TrustedTarget> targets = resolve_normalization(model, train, validation, start);
  scale_encoded_target(model, train);
  if (start) take_scalings(model, *start);
  if (resumed) keep_normalization(model, *resumed);
  bound_targets(model.normalization.target, targets, remarks);
}

void scale_volumes(const Model& model, std::span<Volume* const> volumes, const Ranks& ranks,
                   std::vector<std::string>& remarks) {
  const std::vector<Scaling> scalings =
      share_out(ranks, volumes.size(), [&](size_t i) { return model.normalization.scaling_of(*volumes[i]); });
  for (size_t i = 0; i < volumes.size(); ++i) volumes[i]->scaling = scalings[i];
  if (model.config->data.normalize == Normalize::robust) remark_on_intensities(model, volumes, remarks);
}

}  // namespace ag
