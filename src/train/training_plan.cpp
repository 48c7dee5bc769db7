#include "train/training_plan.h"

#include "base/error.h"
#include "base/profiler.h"
#include "base/text.h"
#include "compile/dry_run.h"

namespace ag {
namespace {

std::vector<double> target_offset_of(const Model& model) {
  const Scaling& target = model.normalization.target;
  std::vector<double> offsets(target.scale.size());
  std::ranges::transform(target.offset, target.scale, offsets.begin(), std::divides());
  return offsets;
}

}  // namespace

TrainingPlan::TrainingPlan(TrainingSet& set, const Device& device, const Reserve& reserve,
                           const Context& context)
    : ranks_(context.ranks),
      profiler_(context.profiler),
      set_(set),
      config_(set.model.config),
      sampler_(set.train, config_, set.model.network().cell()),
      sizes_(fit(set, set.model, sampler_, device, reserve, ranks_.size())),
      read_ahead_(device.is_gpu() ? device.threads() : 1),
      is_held_(keep_held(set, device, reserve.host_bytes)),
      runtime_(device.backend(), set.model.network(),
               device.admit(set.model.config, set.model.inputs, set.model.outputs), profiler_),
      training_(runtime_, sizes_.patch, set.model.config, target_offset_of(set.model), sizes_.stacked),
      feeder_(runtime_, sizes_.largest_box, set.model.target_channels()) {
  set.start_weights();
  training_.start(set.model.parameters);
  if (config_->train.unrolled_steps() > 1) unrolling_.emplace(set.model, set.train, runtime_, sizes_.patch);
  place_data(device);
  if (set.validation.empty()) return;
  const Tensor& weights = training_.model_weights();
  scoring_.emplace(runtime_, sizes_.validation.cut(), sizes_.validation.capacity(), weights,
                   set.model.config->head(), weights, sizes_.validation.needs_outputs());
}

bool TrainingPlan::keep_held(TrainingSet& set, const Device& device, size_t reserved_host_bytes) {
  const Model& model = set.model;
  const size_t staging =
      Feeder(device.backend(), model.inputs, sizes_.largest_box, model.target_channels()).staging_bytes();
  const size_t taken = device.is_gpu() ? staging + reserved_host_bytes +
                                             sizes_.validation.host_bytes(device.precision_for(model.config))
                                       : device.host_memory() - sizes_.spare_memory;
  const size_t host = device.host_memory() - std::min(taken, device.host_memory());
  // A validation window may be put together from parts, and labels are read from files as doubles.
  const bool resamples =
      std::ranges::any_of(set.train, [](const Volume& volume) { return volume.resampling.has_value(); });
  const size_t resampling =
      resamples ? resampling_bytes(model.inputs, model.target_channels()) * sampler_.most_source_voxels() : 0;
  const size_t windows = 2 * model.voxel_bytes() * sizes_.largest_box + resampling +
                         Unrolling::host_bytes(model, sampler_.most_source_voxels());
  const size_t reading = 3 * model.voxel_bytes() *
                             ((read_ahead_ + 1) * sampler_.most_source_voxels() +
                              sizes_.validation.capacity().largest_window()) +
                         (read_ahead_ + 1) * (set.decoding_bytes() + resampling);
  const size_t left = host - std::min(windows, host);
  if (!set.hold(left, reading - windows)) {
    device.require_host_memory(taken + reading, "the plan and the patches that are being read");
    return false;
  }
  if (!device.is_gpu()) sizes_.spare_memory = left - std::min(set.bytes(), left);
  return true;
}

void TrainingPlan::place_data(const Device& device) {
  if (!is_held_) {
    stream_.emplace(set_.model, set_.train, sampler_, profiler_);
    placement_ = ", streamed from their files";
    return;
  }
  // On a CPU, being resident saves only the conversion of each patch, which is not worth much memory.
  constexpr size_t kMostResidentOnCpu = size_t{64} << 20U;
  size_t memory = device.is_gpu() ? sizes_.spare_memory : std::min(sizes_.spare_memory, kMostResidentOnCpu);
  const auto make_resident = [&](std::span<const Volume> volumes) {
    size_t bytes = 0;
    for (const Volume& volume : volumes) bytes += feeder_.resident_bytes(volume);
    if (bytes > memory) return false;
    memory -= bytes;
    for (const Volume& volume : volumes) feeder_.make_resident(volume, reader_of(volume, Parts::target));
    return true;
  };
  if ((unrolling_ || sizes_.stacked > 1 || !make_resident(set_.train)) && device.is_gpu())
    placement_ = ", streamed from the host";
  if (!decodes_) make_resident(set_.validation);
}

TrainingPlan::Sizes TrainingPlan::fit(const TrainingSet& set, const Model& model, const Sampler& sampler,
                                      const Device& device, const Reserve& reserve, int ranks) {
  const Config& config = model.config;
  const Network network = model.network();
  const int stacked = StackedBatch::size_for(config, set.train, ranks);
  const Capacity patch = network.capacity(sampler.largest_grids(), stacked);
  ValidationTiles validation(model, set.validation, set.whole_validation, patch.finest() / stacked);
  const int64_t largest_box =
      std::max(stacked * sampler.most_source_voxels(), validation.capacity().largest_window());
  const auto build = [&](Runtime& trial) {
    const Training training(trial, patch, config, {}, stacked);
    TilePrograms<ValidationProgram>(trial, validation.cut(), validation.capacity(), trial.weights(),
                                    config.head(), trial.weights(), validation.needs_outputs());
  };
  const size_t needed =
      Feeder(device.backend(), model.inputs, largest_box, model.target_channels()).staging_bytes() +
      memory_needed(network, device.precision_for(config), build) +
      (device.is_gpu() ? 0 : reserve.host_bytes + validation.host_bytes(device.precision_for(config)));
  const size_t memory = device.plan_memory(0) - reserve.device_bytes;
  if (needed > memory) {
    refuse(
        "training on patches of {} voxels needs at least {} of memory, and {} is left; lower train.patch or "
        "model.channels",
        patch.finest(), describe_bytes(needed), describe_bytes(memory));
  }
  device.require_host_memory(reserve.host_bytes, "the copies of the weights that are kept for saving");
  return {patch, stacked, std::move(validation), largest_box, memory - needed};
}

void TrainingPlan::require_fit(const TrainingSet& set, const Model& model, const Device& device,
                               const Reserve& reserve) {
  fit(set, model, Sampler(set.train, model.config, model.network().cell()), device, reserve, 1);
}

// Of each batch, a rank takes every size-th sample from its own number on.
std::vector<int64_t> TrainingPlan::own_draws(int within_batch) const {
  const int batch = config_->train.batch_size();
  std::vector<int64_t> numbers;
  for (int64_t step = training_.steps(); std::ssize(numbers) <= read_ahead_;
       ++step, within_batch = ranks_.rank()) {
    for (; within_batch < batch && std::ssize(numbers) <= read_ahead_; within_batch += ranks_.size()) {
      numbers.push_back(step * batch + within_batch);
    }
  }
  return numbers;
}

int64_t TrainingPlan::add_sample(int within_batch) {
  const std::vector<int64_t> numbers = own_draws(within_batch);
  const Sampler::Draw draw = sampler_.draw(numbers.front());
  const Volume& volume = set_.train[draw.volume];
  if (unrolling_) {
    const auto read = [&](const Volume& one, Block& block) {
      reader_of(one, Parts::target)(draw.patch.source, block);
    };
    return unrolling_->add_samples(draw, within_batch == ranks_.rank(), read, feeder_, training_);
  }
  const bool is_resident = feeder_.is_resident(volume);
  if (is_held_ && !is_resident) reader_of(volume, Parts::target)(draw.patch.source, window_);
  Sample sample = is_resident
                      ? feeder_.sample(volume, draw.patch.source.origin, draw.patch)
                      : feeder_.sample(is_held_ ? window_ : stream_->source_of(numbers), {}, draw.patch);
  sample.random_key = draw.random_key;
  sample.opens_batch = within_batch == ranks_.rank();
  training_.add_sample(sample);
  return sample.grid().voxels();
}

int64_t TrainingPlan::add_stack() {
  for (int i = 0; i < sizes_.stacked; ++i) {
    const Sampler::Draw draw = sampler_.draw(own_draws(ranks_.rank() + i * ranks_.size()).front());
    reader_of(set_.train[draw.volume], Parts::target)(draw.patch.source, window_);
    stack_.put(i, sizes_.stacked, window_, draw.patch);
  }
  training_.add_sample(feeder_.sample(stack_.block(), {}, stack_.patch()));
  return stack_.block().voxels() * ranks_.size();
}

int64_t TrainingPlan::add_batch() {
  if (sizes_.stacked > 1) return add_stack();
  int64_t voxels = 0;
  int samples = 0;
  for (int i = ranks_.rank(); i < config_->train.batch_size(); i += ranks_.size(), ++samples)
    voxels += add_sample(i);
  return voxels * config_->train.batch_size() / samples;
}

int64_t TrainingPlan::step(double learning_rate, double done) {
  const ProfileScope scope(profiler_, Phase::computing);
  if (sampler_.advance_to(done) && stream_) stream_->forget();
  const int64_t voxels = add_batch();
  if (ranks_.size() > 1) training_.combine([&](std::span<float> values) { ranks_.sum(values); });
  training_.update(learning_rate);
  return voxels;
}

std::vector<double> TrainingPlan::take_losses() {
  const ProfileScope scope(profiler_, Phase::computing);
  return training_.take_losses();
}

bool TrainingPlan::weights_work() {
  const ProfileScope scope(profiler_, Phase::computing);
  sizes_.stacked > 1 ? add_stack() : add_sample(ranks_.rank());
  return std::ranges::min(ranks_.all_gather(training_.loss_is_finite() ? 1 : 0)) == 1;
}

std::function<void(const Box&, Block&)> TrainingPlan::reader_of(const Volume& volume, Parts parts,
                                                                const Extent& origin) const {
  return [this, &volume, parts, origin](const Box& box, Block& block) {
    const ProfileScope scope(profiler_, Phase::reading);
    set_.model.read(volume, volume.scaling, moved(box, origin), parts, block);
  };
}

Tallies TrainingPlan::tally(const Volume& volume, const Tile& tile, const CellArray& coarse,
                            std::vector<PackedRuns>* labels) {
  ValidationProgram& program = scoring_->last_for(tile, coarse);
  Scoring& scoring = program.scoring;
  const Box covered = sizes_.validation.box_of(volume);
  const bool is_resident = feeder_.is_resident(volume) && tile.gap == Extent{};
  if (!is_resident)
    read_window(tile, covered.extent, {}, window_, reader_of(volume, Parts::target, covered.origin));
  if (const Model& model = set_.model; decodes_) {
    Tallies errors(tally_count(Head::linear, model.outputs));
    add_errors(errors, model, volume.scaling, window_, tile.kept,
               program.outputs_of(tile, window_, model.outputs, feeder_));
    return errors;
  }
  Tallies tallies =
      scoring.run(is_resident ? feeder_.sample(volume, moved(tile.window, covered.origin).origin, tile)
                              : feeder_.sample(window_, {}, tile));
  if (labels)
    labels->push_back(
        kept_labels(scoring.labels(), tile, covered.origin, set_.model.config->data.background_index()));
  return tallies;
}

// The box is one of the file's grid.
Tallies TrainingPlan::tally_resampled(const Volume& volume, const Box& box, const CellArray& coarse,
                                      std::vector<PackedRuns>* labels) {
  const auto compute = [&](const Box& seen) {
    const Tile tile = sizes_.validation.tile_around(volume, seen);
    read_window(tile, volume.extent, {}, window_, reader_of(volume, Parts::input));
    return scoring_->last_for(tile, coarse).outputs_of(tile, window_, set_.model.outputs, feeder_);
  };
  return tally_on_file_grid(set_.model, volume, box, compute, labels);
}

Scores TrainingPlan::validate(std::span<const Volume> volumes, PredictedLabels* labels) {
  const ProfileScope scope(profiler_, Phase::computing);
  const Model& model = set_.model;
  std::vector<TallySums> own(volumes.size());
  PredictedLabels own_labels(volumes.size());
  int64_t tiles = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    const auto read_input = reader_of(volumes[i], Parts::input, sizes_.validation.box_of(volumes[i]).origin);
    const CellArray coarse = sizes_.validation.coarse_result(volumes[i], read_input, *scoring_, feeder_,
                                                             runtime_.element(), ranks_);
    if (sizes_.validation.is_scored_on_host(volumes[i])) {
      const Partition boxes = sizes_.validation.file_tiles_of(volumes[i]);
      for (int64_t box = 0; box < boxes.count(); ++box) {
        if (ranks_.is_mine(tiles++))
          own[i] +=
              TallySums(tally_resampled(volumes[i], boxes.at(box), coarse, labels ? &own_labels[i] : nullptr),
                        model.config->head());
      }
      continue;
    }
    for (const Tile& tile : sizes_.validation.tiles_of(volumes[i])) {
      if (!ranks_.is_mine(tiles++)) continue;
      own[i] +=
          TallySums(tally(volumes[i], tile, coarse, labels ? &own_labels[i] : nullptr), model.config->head());
    }
  }
  if (labels) *labels = gather_labels(own_labels, ranks_);
  const std::vector<std::vector<TallySums>> of_ranks = ranks_.all_gather(own);
  const std::vector<double>& units = model.normalization.target.scale;
  std::vector<VolumeSums> sums;
  for (size_t i = 0; i < own.size(); ++i) {
    TallySums& tallies = sums.emplace_back(volumes[i]).tallies;
    for (const std::vector<TallySums>& of_rank : of_ranks) tallies += of_rank[i];
    for (size_t c = 0; !decodes_ && c < units.size(); ++c) {
      tallies.errors[c * SumErrors::kSums + SumErrors::squared] *= units[c] * units[c];
      tallies.errors[c * SumErrors::kSums + SumErrors::absolute] *= units[c];
    }
  }
  return Evaluation(std::move(sums), model.config, model.outputs).overall();
}

double TrainingPlan::validation_cost() const {
  constexpr double kForwardShare = 1.0 / 3;
  double voxels = 0;
  for (const Volume& volume : set_.validation) voxels += sizes_.validation.cost_of(volume);
  return kForwardShare * voxels /
         static_cast<double>(sampler_.mean_voxels() * config_->train.batch_size() *
                             config_->train.unrolled_steps());
}

}  // namespace ag
