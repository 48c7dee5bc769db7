#include "engine/predict.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/atomic_file.h"
#include "base/error.h"
#include "data/files.h"
#include "engine/feeder.h"
#include "engine/interrupt.h"
#include "engine/prediction_file.h"
#include "engine/tiled_plan.h"
#include "kernels/math/crop.h"
#include "model/inference.h"
#include "report/progress.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

std::vector<PredictedFile> name_outputs(const CheckedFiles& files, const fs::path& folder, bool overwrite) {
  std::vector<PredictedFile> named;
  std::map<fs::path, fs::path> users;
  for (const fs::path& input : files.paths) users[fs::weakly_canonical(input)] = input;
  for (const fs::path& input : files.paths) {
    const fs::path output = folder / (input.stem().string() + std::string(kPredictionsSuffix));
    if (const auto [other, fresh] = users.emplace(fs::weakly_canonical(output), input); !fresh) {
      refuse("{} would be written to {}, which {} also needs; predict them into separate folders",
             input.string(), output.string(), other->second.string());
    }
    if (!overwrite) require_absent(output);
    named.push_back({input, output});
  }
  return named;
}

// Copies a tile's kept part into a plane of the whole volume, as value * scale + offset, or NaN outside the
// mask.
void paste(std::span<const float> window, const Tile& tile, const Volume& volume, float* plane,
           double scale = 1, double offset = 0) {
  const auto& [origin, extent] = tile.kept;
  const Extent& corner = tile.window.origin;
  for (int z = origin[0]; z < origin[0] + extent[0]; ++z) {
    for (int y = origin[1]; y < origin[1] + extent[1]; ++y) {
      const float* from = window.data() + math::flat_index(tile.window.extent, z, y, origin[2]);
      const int64_t to = math::flat_index(volume.extent, corner[0] + z, corner[1] + y, corner[2] + origin[2]);
      for (int x = 0; x < extent[2]; ++x)
        plane[to + x] = volume.exists(to + x) ? static_cast<float>(from[x] * scale + offset) : NAN;
    }
  }
}

Predicted predict_volume(const Volume& volume, const Model& model, Feeder& feeder, Prediction& prediction,
                         const Tiling& tiling) {
  const bool classify = model.config.data.task == Task::classify;
  const Scaling& units = model.normalization.target;
  Predicted predicted{std::vector<float>(volume.voxels() * model.outputs),
                      std::vector<float>(classify ? volume.voxels() : 0)};
  std::vector<float> window;
  for (const Tile& tile : tiling.tiles(volume.extent)) {
    stop_if_interrupted();
    prediction.run(feeder.sample(volume, tile.window));
    window.resize(voxel_count(tile.window.extent));
    for (int c = 0; c < model.outputs; ++c) {
      prediction.read_channel(c, window);
      const bool scaled = !units.scale.empty();
      paste(window, tile, volume, predicted.planes.data() + c * volume.voxels(), scaled ? units.scale[c] : 1,
            scaled ? units.offset[c] : 0);
    }
    if (!classify) continue;
    prediction.read_classes(window);
    paste(window, tile, volume, predicted.classes.data());
  }
  return predicted;
}

}  // namespace

std::vector<PredictedFile> predict(const ModelRequest& request, const fs::path& folder, bool overwrite) {
  const Model model = load_model(request.model, request.overrides);
  const DataConfig& data = model.config.data;
  const CheckedFiles files = check_files(request, model, false);
  std::vector<PredictedFile> named = name_outputs(files, folder, overwrite);
  const Device device(request.device);
  size_t host_bytes = 0;
  for (size_t i = 0; i < files.paths.size(); ++i) {
    host_bytes = std::max(
        host_bytes, files.bytes[i] + voxel_count(files.extents[i]) * (model.outputs + 2) * sizeof(float));
  }
  device.require_host_memory(host_bytes, "the largest volume and its predictions");

  Runtime runtime(device.backend(), model.network(), device.admit(model.config, model.inputs, model.outputs));
  runtime.write(runtime.weights(), model.parameters);
  const TiledPlan plan =
      fit_tiles(runtime, files.extents, request.tile, device.plan_memory(host_bytes), 0,
                [&](Runtime& trial, int64_t capacity) { Prediction(trial, capacity, data.task); });
  Prediction prediction(runtime, plan.capacity, data.task);
  Feeder feeder(runtime, plan.capacity, 0);

  catch_interrupts();
  Progress progress;
  double voxels = 0;
  for (size_t i = 0; i < named.size(); ++i) {
    Volume volume = read_volume(named[i].input, data, false);
    model.prepare(volume);
    const Predicted predicted = predict_volume(volume, model, feeder, prediction, plan.tiling);
    make_output_folder(folder);
    save_predictions(predicted, volume, data.classes, named[i].output);
    voxels += static_cast<double>(volume.voxels());
    progress.show_files(i + 1, named.size(), voxels);
  }
  return named;
}

}  // namespace ag
