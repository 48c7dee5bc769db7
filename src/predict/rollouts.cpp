#include "predict/rollouts.h"

#include "base/limits.h"
#include "base/text.h"

namespace ag {
namespace {

void require_feedback(const Model& model, int steps) {
  const DataConfig& data = model.config->data;
  if (data.lead == 0) refuse("`rollout` is for models that forecast, and this one has no data.lead");
  if (!has_state(model.lagged_channels))
    refuse(
        "`rollout` needs a model that regresses some of its own inputs, and this one's data.target is none "
        "of them");
  if (const std::optional<int64_t> lag = data.lag_between_forecasts(steps)) {
    refuse(
        "`rollout` moves on by data.lead = {} steps at a time, so it would lack the state {} back that "
        "data.history "
        "asks for; train with a history of multiples of the lead",
        data.lead, count_of(*lag, "step"));
  }
  if (int64_t{steps} * data.lead > kLongestAxis)
    refuse("`rollout` {}: it would go on for over {} time steps", steps, kLongestAxis);
}

}  // namespace

Rollouts::Rollouts(int steps, std::span<const Model> models, std::span<BatchFile> files, bool with_target,
                   size_t memory, const Log& log)
    : steps_(steps), models_(models), with_target_(with_target), most_bytes_(memory / 4) {
  if (steps == 0) return;
  for (const Model& model : models) require_feedback(model, steps);
  const int lead = models.front().config->data.lead;
  int longest = 0;
  for (BatchFile& file : files) {
    if (file.is_pending() && file.has_other_time_step && file.has_forcing && steps > 1)
      file.fail("its time steps are not as long as the model's, so a rollout cannot read its other inputs",
                log);
    if (!file.is_pending()) continue;
    file.rollout_steps = steps;
    longest = std::max(longest, file.volumes / std::max(file.samples, 1));
    const size_t bytes = shape_for(file).bytes() * side_by_side(file);
    if (bytes <= most_bytes_) reserved_bytes_ = std::max(reserved_bytes_, bytes);
  }
  if (const int most = ceil_div(longest, lead); with_target && longest > 0 && most < steps)
    refuse("`rollout` {}: the files have the truth for at most {} from any start", steps,
           count_of(most, "step"));
}

PredictedStates::Shape Rollouts::shape_for(const BatchFile& file) const {
  const Model& model = models_.front();
  // A step writes one while it reads its present and its history. The last writes none.
  const int kept = std::min(2 + model.config->data.longest_lag() / model.config->data.lead, steps_ - 1);
  return {file.shape.extent, model.outputs, static_cast<int>(models_.size()), kept};
}

int Rollouts::steps_from(const VolumeFile& file, int frame) const {
  if (steps_ == 0 || !with_target_) return steps();
  return std::min(steps_, (file.steps() - 1 - file.frame_of(frame).step) / file.data().lead);
}

int Rollouts::side_by_side(const BatchFile& file) const {
  constexpr size_t kMost = 32;
  if (steps_ <= 1) return file.volumes;
  return static_cast<int>(
      std::clamp<size_t>(most_bytes_ / shape_for(file).bytes(), 1, std::min<size_t>(kMost, file.volumes)));
}

std::shared_ptr<PredictedStates> Rollouts::new_states(const BatchFile& file) const {
  if (steps_ == 0) return nullptr;
  return std::make_shared<PredictedStates>(shape_for(file), shape_for(file).bytes() <= most_bytes_);
}

}  // namespace ag
