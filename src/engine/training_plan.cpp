#include "engine/training_plan.h"

#include "base/error.h"
#include "base/text.h"

namespace ag {

TrainingPlan::TrainingPlan(const TrainingSet& set, const Device& device)
    : set_(set),
      config_(set.model.config.train),
      sampler_(set.train, *config_.patch, config_.seed),
      runtime_(device.backend(), set.model.network(),
               device.admit(set.model.config, set.model.inputs, set.model.outputs)),
      sizes_(fit(device.plan_memory(set.bytes))),
      training_(runtime_, sizes_.patch_capacity, config_),
      feeder_(runtime_, std::max(sizes_.patch_capacity, sizes_.validation.capacity),
              set.model.target_channels()) {
  training_.start(set.model.parameters);
  streams_ = !feeder_.make_resident(set.train, sizes_.spare_memory);
  if (set.validation.empty()) return;
  feeder_.make_resident(set.validation, sizes_.spare_memory);
  scorer_.emplace(runtime_, sizes_.validation, set.model.config.data.task, training_.model_weights());
  for (const Volume& volume : set.validation) sums_.push_back(scorer_->start(volume));
}

// Validation's tiles set its order of summation, so they follow the config alone and never the memory at
// hand.
TrainingPlan::Sizes TrainingPlan::fit(size_t memory) const {
  const int64_t patch = sampler_.most_voxels();
  const std::vector<Extent> extents = extents_of(set_.validation);
  const TiledPlan tiles =
      tiles_of(runtime_.network(), extents, patch_within(extents, std::max<int64_t>(2 * patch, 1 << 20)));
  const size_t needed =
      Feeder(runtime_, std::max(patch, tiles.capacity), set_.model.target_channels()).staging_bytes() +
      runtime_.memory_needed([&](Runtime& trial) {
        const Training training(trial, patch, config_);
        if (!extents.empty()) Scoring(trial, tiles.capacity, set_.model.config.data.task, trial.weights());
      });
  if (needed > memory) {
    refuse(
        "training on patches of {} voxels needs {} of memory, and {} is left; lower train.patch or "
        "model.channels",
        patch, describe_bytes(needed), describe_bytes(memory));
  }
  return {patch, tiles, memory - needed};
}

int64_t TrainingPlan::step(double learning_rate) {
  int64_t voxels = 0;
  for (int i = 0; i < config_.batch; ++i) {
    const Sampler::Draw draw = sampler_.draw(training_.steps() * config_.batch + i);
    Sample sample = feeder_.sample(set_.train[draw.volume], draw.box);
    sample.random_key = draw.random_key;
    sample.opens_batch = i == 0;
    training_.add_sample(sample);
    voxels += sample.grid.voxels();
  }
  training_.update(learning_rate);
  return voxels;
}

Scores TrainingPlan::validate() {
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i].tallies = scorer_->tally(feeder_, set_.validation[i]);
  return evaluation_of(sums_, set_.model.config.data, set_.model.normalization.target).overall;
}

double TrainingPlan::validation_cost() const {
  constexpr double kForwardShare = 1.0 / 3;
  double voxels = 0;
  for (const Volume& volume : set_.validation) {
    for (const Tile& tile : sizes_.validation.tiling.tiles(volume.extent))
      voxels += static_cast<double>(voxel_count(tile.window.extent));
  }
  return kForwardShare * voxels / static_cast<double>(sampler_.mean_voxels() * config_.batch);
}

}  // namespace ag
