#include "train/bench.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "base/profiler.h"
#include "base/random.h"
#include "base/text.h"
#include "compile/loading.h"
#include "config/reader.h"
#include "train/training_plan.h"

namespace ag {
namespace {

Block random_block(const BenchRequest& request, Head head) {
  const int64_t voxels = voxel_count(request.shape);
  Block block{.extent = request.shape,
              .input = {voxels, request.inputs},
              .target = {voxels, target_channels(head, request.outputs)}};
  Random random{0};
  const auto value = [&] { return static_cast<float>(random.uniform(-1.7, 1.7)); };
  for (int64_t v = 0; v < voxels; ++v) {
    std::generate_n(block.input.at(v), request.inputs, value);
    std::generate_n(block.target.at(v), block.target.count, [&] {
      return head == Head::linear
                 ? value()
                 : static_cast<float>(random.below(head == Head::softmax ? request.outputs : 2));
    });
    if (!request.masked) continue;
    block.mask.push_back(random.chance(0.8) ? 1 : 0);
    if (block.exists(v)) continue;
    std::fill_n(block.input.at(v), request.inputs, 0.0F);
    std::fill_n(block.target.at(v), block.target.count, NAN);
  }
  return block;
}

Timing measure(Backend& backend, double seconds, const std::function<void()>& work) {
  constexpr size_t kLeastRuns = 5;
  const double first = 1e3 * backend.time(work);
  backend.time(work);
  std::vector<double> times;
  for (const Stopwatch clock; times.size() < kLeastRuns || clock.seconds() < seconds;) {
    times.push_back(1e3 * backend.time(work));
  }
  std::ranges::sort(times);
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  return {first, times[times.size() / 2], mean, times.front(), times.back(), times.size()};
}

}  // namespace

Model untrained_model(const BenchRequest& request, const Log& log) {
  ConfigRequest asked = read_request(request.config, request.overrides, ConfigUse::bench, log);
  // Every step has the whole grid, so that times and voxels match. With a number of steps, the plan is the
  // same on every device.
  TrainConfig& train = asked.config.train;
  train.patch = kWholeVolume;
  train.steps = train.steps.value_or(1000);
  train.class_weights = {};
  train.dice_prior.clear();
  asked.given.insert({"train.patch", "train.steps", "train.batch", "train.augment", "train.precision"});
  // The block is drawn as the network sees it: normalised, and with the classes' indices for labels.
  DataConfig& data = asked.config.data;
  data.normalize = Normalize::none;
  if (asked.config.head() == Head::softmax) {
    data.classes.resize(request.outputs);
    std::iota(data.classes.begin(), data.classes.end(), 0);
    data.background = 0;
  }
  Model model{.config = ResolvedConfig::following(std::make_shared<const Config>(asked.config)),
              .inputs = request.inputs,
              .outputs = request.outputs};
  const Volume volume{.extent = request.shape, .spacing = data.spacing};
  model.config = ResolvedConfig(plan_run(asked, facts_of_shapes(model, {&volume, 1}), {1, 1}, 1).config);
  return model;
}

BenchResult bench(const BenchRequest& request, const Context& context) {
  Model model = untrained_model(request, context.log);
  model.config = model.config.with([](Config& config) { std::erase(config.train.augment, Augment::shift); });

  const Device device = open_device(request.device, context);
  const ThreadScope threads(device.threads());
  // The block, and the held volume that is made of it.
  const size_t bytes = 2 * voxel_count(request.shape) * model.voxel_bytes();
  device.require_host_memory(bytes, "`shape` " + describe(request.shape));
  TrainingSet set(model, request.shape);
  const TrainingPlan::Reserve reserve{0, sizeof(float) * model.network().parameter_count()};
  TrainingPlan::require_fit(set, set.model, device, reserve);
  const Block block = random_block(request, model.config->head());
  Volume& volume = set.train.front();
  volume.held = std::make_shared<const HeldVolume>(block);
  std::optional<ProfileScope> planning_scope(std::in_place, context.profiler, Phase::planning);
  const Stopwatch planning;
  TrainingPlan plan(set, device, reserve, context);
  Runtime& runtime = plan.runtime();
  Plan forward_plan(runtime, runtime.network().capacity({&request.shape, 1}), runtime.weights());
  forward_plan.forward({add_crop(forward_plan, 0).input});
  const Program forward = forward_plan.compile();
  planning_scope.reset();

  BenchResult result{.device = device.backend().name(),
                     .precision = runtime.element(),
                     .model = runtime.network().describe(),
                     .voxels = voxel_count(request.shape) - std::ranges::count(block.mask, 0),
                     .planning_ms = 1e3 * planning.seconds()};
  const Tile whole = tiling_of(runtime.network()).around({.extent = request.shape}, request.shape);
  result.forward = measure(device.backend(), request.seconds, [&] {
    const ProfileScope scope(context.profiler, Phase::computing);
    Feeder& feeder = plan.feeder();
    runtime.set_sample(feeder.is_resident(volume) ? feeder.sample(volume, {}, whole)
                                                  : feeder.sample(block, {}, whole));
    forward();
  });
  result.step =
      measure(device.backend(), request.seconds, [&] { plan.step(model.config->train.learning_rate, 0); });
  if (request.measures_roofs) result.roofs = measure_roofs(device.backend());
  if (request.tunes) {
    result.tuning = tune(set.model, block, runtime, device.plan_memory(bytes) / 2,
                         [&](const std::function<void()>& work) {
                           return measure(device.backend(), request.seconds, work).median_ms;
                         });
  }
  return result;
}

}  // namespace ag
