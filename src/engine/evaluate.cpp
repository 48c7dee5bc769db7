#include "engine/evaluate.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/progress.h"

namespace ag {

Scorer::Scorer(Runtime& runtime, const TiledPlan& plan, Task task, const Tensor& weights)
    : tiling_(plan.tiling), task_(task), scoring_(runtime, plan.capacity, task, weights) {}

FileSums Scorer::start(const Volume& volume) const {
  return {.name = volume.file.string(),
          .targets = task_ == Task::regress ? moments_of(volume, volume.target) : std::vector<Moments>()};
}

Tallies Scorer::tally(Feeder& feeder, const Volume& volume) {
  Tallies tallies;
  for (const Tile& tile : tiling_.tiles(volume.extent)) {
    Sample sample = feeder.sample(volume, tile.window);
    sample.counted = tile.kept;
    tallies += scoring_.run(sample);
  }
  return tallies;
}

Evaluation evaluate(const ModelRequest& request) {
  const Model model = load_model(request.model, request.overrides);
  const DataConfig& data = model.config.data;
  const CheckedFiles files = check_files(request, model, true);
  const Device device(request.device);
  const size_t host_bytes = std::ranges::max(files.bytes);
  device.require_host_memory(host_bytes, "the largest volume");

  Runtime runtime(device.backend(), model.network(), device.admit(model.config, model.inputs, model.outputs));
  runtime.write(runtime.weights(), model.parameters);
  const TiledPlan plan = fit_tiles(
      runtime, files.extents, request.tile, device.plan_memory(host_bytes), model.target_channels(),
      [&](Runtime& trial, int64_t capacity) { Scoring(trial, capacity, data.task, trial.weights()); });
  Scorer scorer(runtime, plan, data.task, runtime.weights());
  Feeder feeder(runtime, plan.capacity, model.target_channels());

  Progress progress;
  double voxels = 0;
  std::vector<FileSums> sums;
  for (const std::filesystem::path& file : files.paths) {
    Volume volume = read_volume(file, data, true);
    model.prepare(volume);
    sums.push_back(scorer.start(volume));
    sums.back().tallies = scorer.tally(feeder, volume);
    voxels += static_cast<double>(volume.voxels());
    progress.show_files(sums.size(), files.paths.size(), voxels);
  }
  return evaluation_of(sums, data, model.normalization.target);
}

}  // namespace ag
