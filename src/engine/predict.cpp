#include "engine/predict.h"

#include <algorithm>
#include <map>

#include "base/atomic_file.h"
#include "base/error.h"
#include "data/files.h"
#include "engine/inputs.h"
#include "engine/interrupt.h"
#include "engine/prediction_file.h"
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

Predicted predict_file(const VolumeSource& source, Predictor& predictor) {
  Predicted predicted{.frames = source.has_frames() ? source.volumes() : 0, .extent = source.extent()};
  for (int index = 0; index < source.volumes(); ++index) {
    Volume volume = read_volume(source, index);
    predicted.spacing = volume.stored_spacing;
    Planes planes = predictor.predict(volume);
    if (index == 0) {
      predicted.planes = std::move(planes);
      predicted.planes.reserve(predicted.planes.size() * source.volumes());
    } else {
      predicted.planes.insert(predicted.planes.end(), planes.begin(), planes.end());
    }
  }
  return predicted;
}

}  // namespace

std::vector<PredictedFile> predict(const ModelRequest& request, const fs::path& folder, bool overwrite) {
  const std::vector<Model> models = load_models(request);
  const Model& model = models.front();
  const CheckedFiles files = check_files(request.files, model, false);
  std::vector<PredictedFile> named = name_outputs(files, folder, overwrite);
  const Device device(request.device);
  size_t host_bytes = 0;
  for (size_t i = 0; i < files.paths.size(); ++i) {
    const int64_t floats = int64_t{files.volumes[i]} * (model.outputs + 1) - model.outputs;
    host_bytes =
        std::max(host_bytes, files.volume_bytes[i] + voxel_count(files.extents[i]) * floats * sizeof(float));
  }
  Predictor predictor(models, request, device, files.extents, host_bytes);

  catch_interrupts();
  Progress progress;
  double voxels = 0;
  for (size_t i = 0; i < named.size(); ++i) {
    const Predicted predicted = predict_file(VolumeSource(named[i].input, model.config, false), predictor);
    make_output_folder(folder);
    save_predictions(predicted, model, named[i].output);
    voxels += static_cast<double>(voxel_count(predicted.extent) * files.volumes[i]);
    progress.show_files(i + 1, named.size(), voxels);
  }
  return named;
}

}  // namespace ag
