#include "engine/bench.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "config/reader.h"
#include "data/sampler.h"
#include "engine/feeder.h"
#include "model/plan.h"
#include "model/training.h"
#include "report/progress.h"

namespace ag {
namespace {

Volume random_volume(const BenchRequest& request, Head head) {
  const int64_t voxels = voxel_count(request.shape);
  Volume volume{.extent = request.shape,
                .input = {voxels, request.inputs},
                .target = {voxels, target_channels(head, request.outputs)}};
  volume.values = {-1.7F, 1.7F, 1};
  Random random{0};
  const auto value = [&] { return static_cast<float>(random.uniform(-1.7, 1.7)); };
  for (int64_t v = 0; v < voxels; ++v) {
    std::generate_n(volume.input.at(v), request.inputs, value);
    std::generate_n(volume.target.at(v), volume.target.count, [&] {
      return head == Head::linear
                 ? value()
                 : static_cast<float>(random.below(head == Head::softmax ? request.outputs : 2));
    });
  }
  return volume;
}

Timing measure(Backend& backend, double seconds, const std::function<void()>& work) {
  constexpr size_t kWarmUps = 2;
  constexpr size_t kLeastRuns = 5;
  for (size_t i = 0; i < kWarmUps; ++i) backend.time(work);
  std::vector<double> times;
  for (const Stopwatch clock; times.size() < kLeastRuns || clock.seconds() < seconds;)
    times.push_back(1e3 * backend.time(work));
  std::ranges::sort(times);
  return {times[times.size() / 2], times.front(), times.back(), times.size()};
}

}  // namespace

BenchResult bench(const BenchRequest& request) {
  Config config = read_config(request.config, request.overrides, ConfigUse::bench);
  resolve_coarsening(config.model, request.shape, config.data.spacing);
  config.train.class_weights = {};
  config.train.patch = kWholeVolume;
  // Every step has the whole grid, so that times and voxels match.
  std::erase(config.train.augment, Augment::shift);
  const TrainConfig& train = config.train;
  const Device device(request.device);
  Runtime runtime(device.backend(), Network(config.model, request.inputs, request.outputs),
                  device.admit(config, request.inputs, request.outputs));
  const int64_t voxels = voxel_count(request.shape);
  const Capacity capacity = runtime.network().capacity(turned_grids(request.shape, train));
  const size_t host_bytes = voxels * (pitch_of(request.inputs) + pitch_of(request.outputs)) * sizeof(float);
  const size_t needed =
      host_bytes + runtime.memory_needed([&](Runtime& trial) { Training(trial, capacity, config); });
  if (needed > device.plan_memory(0)) {
    refuse("--shape {} needs {} of memory, and there is {}", describe(request.shape), describe_bytes(needed),
           describe_bytes(device.plan_memory(0)));
  }

  const Volume volume = random_volume(request, config.head());
  Feeder feeder(runtime, voxels, volume.target.count);
  size_t counted_above = SIZE_MAX;
  feeder.make_resident({&volume, 1}, counted_above);
  Sampler sampler({&volume, 1}, config, runtime.network().cell());
  Training training(runtime, capacity, config);
  training.start(runtime.network().initial_parameters(train.seed));
  Plan plan(runtime, capacity, runtime.weights());
  plan.crop(0);
  plan.forward(false);
  const Program forward = plan.compile();

  BenchResult result{.device = device.backend().name(),
                     .precision = runtime.element(),
                     .model = runtime.network().describe()};
  result.forward = measure(device.backend(), request.seconds, [&] {
    runtime.set_sample(feeder.sample(volume, Box{.extent = request.shape}));
    forward();
  });
  result.step = measure(device.backend(), request.seconds, [&] {
    for (int i = 0; i < train.batch; ++i) {
      const Sampler::Draw draw = sampler.draw(training.steps() * train.batch + i);
      Sample sample = feeder.sample(volume, draw.patch);
      sample.random_key = draw.random_key;
      sample.opens_batch = i == 0;
      training.add_sample(sample);
    }
    training.update(train.learning_rate);
  });
  return result;
}

}  // namespace ag
