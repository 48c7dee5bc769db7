#include "engine/training_plan.h"

#include "base/error.h"
#include "base/text.h"

namespace ag {

TrainingPlan::TrainingPlan(const TrainingSet& set, const Device& device)
    : set_(set),
      config_(set.model.config.train),
      sampler_(set.train, set.model.config, set.model.network().cell()),
      runtime_(device.backend(), set.model.network(),
               device.admit(set.model.config, set.model.inputs, set.model.outputs)),
      sizes_(fit(device.plan_memory(set.bytes))),
      training_(runtime_, sizes_.patch, set.model.config),
      feeder_(runtime_, sizes_.largest_box, set.model.target_channels()) {
  training_.start(set.model.parameters);
  streams_ = !feeder_.make_resident(set.train, sizes_.spare_memory);
  if (set.validation.empty()) return;
  feeder_.make_resident(set.validation, sizes_.spare_memory);
  scoring_.emplace(runtime_, sizes_.validation.capacity, set.model.config.head(), training_.model_weights());
}

// Validation's tiles set its order of summation, so they follow the config alone and never the memory at
// hand.
TrainingPlan::Sizes TrainingPlan::fit(size_t memory) const {
  const Config& config = set_.model.config;
  const Network& network = runtime_.network();
  const Capacity patch = network.capacity(sampler_.largest_grids());
  const std::vector<Extent> extents = extents_of(set_.validation);
  TiledPlan tiles =
      tiles_of(network, extents, patch_within(extents, std::max<int64_t>(2 * patch[0], 1 << 20)));
  // A slab's windows must not wrap around where it was cut.
  for (int axis = 0; axis < 3; ++axis) {
    if (std::ranges::any_of(set_.validation, [&](const Volume& volume) { return volume.cut[axis]; })) {
      tiles.tiling.periodic[axis] = false;
    }
  }
  const int64_t largest_box = std::max(sampler_.most_source_voxels(), tiles.capacity[0]);
  const size_t needed = Feeder(runtime_, largest_box, set_.model.target_channels()).staging_bytes() +
                        runtime_.memory_needed([&](Runtime& trial) {
                          const Training training(trial, patch, config);
                          if (!extents.empty()) {
                            Scoring(trial, tiles.capacity, config.head(), trial.weights());
                          }
                        });
  if (needed > memory) {
    refuse(
        "training on patches of {} voxels needs {} of memory, and {} is left; lower train.patch or "
        "model.channels",
        patch[0], describe_bytes(needed), describe_bytes(memory));
  }
  return {patch, tiles, largest_box, memory - needed};
}

int64_t TrainingPlan::add_sample(int within_batch) {
  const Sampler::Draw draw = sampler_.draw(training_.steps() * config_.batch + within_batch);
  Sample sample = feeder_.sample(set_.train[draw.volume], draw.patch);
  sample.random_key = draw.random_key;
  sample.opens_batch = within_batch == 0;
  training_.add_sample(sample);
  return sample.grid().voxels();
}

int64_t TrainingPlan::step(double learning_rate) {
  int64_t voxels = 0;
  for (int i = 0; i < config_.batch; ++i) voxels += add_sample(i);
  training_.update(learning_rate);
  return voxels;
}

bool TrainingPlan::weights_work() {
  add_sample(0);
  return training_.loss_is_finite();
}

Tallies TrainingPlan::tally(const Volume& volume) {
  Tallies tallies;
  for (const Tile& tile : sizes_.validation.tiling.tiles(volume.extent)) {
    Sample sample = feeder_.sample(volume, tile.window);
    sample.counted = tile.kept;
    add_tallies(tallies, scoring_->run(sample));
  }
  const std::vector<double>& units = set_.model.normalization.target.scale;
  for (size_t c = 0; c < units.size(); ++c) {
    tallies[c * SumErrors::kSums + SumErrors::squared] *= units[c] * units[c];
    tallies[c * SumErrors::kSums + SumErrors::absolute] *= units[c];
  }
  return tallies;
}

Scores TrainingPlan::validate() {
  std::vector<VolumeSums> sums = set_.validation_sums;
  for (size_t i = 0; i < sums.size(); ++i) sums[i].tallies = tally(set_.validation[i]);
  return evaluation_of(sums, set_.model.config).overall;
}

double TrainingPlan::validation_cost() const {
  constexpr double kForwardShare = 1.0 / 3;
  double voxels = 0;
  for (const Volume& volume : set_.validation) {
    for (const Tile& tile : sizes_.validation.tiling.tiles(volume.extent)) {
      voxels += static_cast<double>(voxel_count(tile.window.extent));
    }
  }
  return kForwardShare * voxels / static_cast<double>(sampler_.mean_voxels() * config_.batch);
}

}  // namespace ag
