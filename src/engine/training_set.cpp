#include "engine/training_set.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "config/names.h"
#include "data/files.h"
#include "data/labels.h"
#include "data/sampler.h"
#include "engine/inputs.h"

namespace ag {
namespace {

std::vector<PathSpec> specs_of(const CheckedFiles& files) {
  std::vector<PathSpec> specs;
  specs.reserve(files.paths.size());
  for (const std::filesystem::path& path : files.paths) specs.push_back({.text = path.string()});
  return specs;
}

std::vector<Volume> read_all(const CheckedFiles& files, const DataConfig& data, std::string_view key) {
  std::vector<Volume> volumes;
  volumes.reserve(files.paths.size());
  for (const std::filesystem::path& path : files.paths) volumes.push_back(read_volume(path, data, true));
  const auto has_target = [](const Volume& volume) {
    for (int64_t v = 0; v < volume.voxels(); ++v) {
      if (std::any_of(volume.target.at(v), volume.target.at(v) + volume.target.count,
                      [](float t) { return !std::isnan(t); }))
        return true;
    }
    return false;
  };
  if (!volumes.empty() && std::ranges::none_of(volumes, has_target)) {
    refuse("{}: no voxel of {} has a target; all are outside the mask, NaN or ignored",
           volumes.front().target_place, key);
  }
  return volumes;
}

void resolve_normalization(Model& model, std::span<const Volume> train) {
  DataConfig& data = model.config.data;
  if (!data.normalize)
    data.normalize = data.task == Task::classify && train.size() > 1 ? Normalize::volume : Normalize::dataset;
  model.normalization.mode = *data.normalize;
  if (data.normalize == Normalize::dataset) model.normalization.input = standardising(train, &Volume::input);
  if (data.task == Task::regress && data.normalize_target)
    model.normalization.target = standardising(train, &Volume::target);
}

// Weights mean something only with the scaling that they were trained under, so that comes with them.
void start_from(Model& model, const Model& start) {
  const Network own = model.network();
  const Network other = start.network();
  const auto shape = [](const Layer& layer) {
    return std::array{layer.matrices, layer.inputs, layer.outputs};
  };
  if (!std::ranges::equal(own.layers, other.layers, {}, shape, shape) ||
      (other.config.bias && !own.config.bias)) {
    refuse("train.start_from: {} is {}, which does not fit this run's {}",
           model.config.train.start_from->path().string(), other.describe(), own.describe());
  }
  model.parameters = start.parameters;
  for (Scaling Normalization::*part : {&Normalization::input, &Normalization::target}) {
    if (!(model.normalization.*part).scale.empty() && !(start.normalization.*part).scale.empty()) {
      model.normalization.*part = start.normalization.*part;
    }
  }
}

}  // namespace

TrainingSet::TrainingSet(const Config& config, const Device& device) : model{.config = config} {
  DataConfig& data = model.config.data;
  const std::vector<std::filesystem::path> paths = find_files(data.train, data, "data.train");
  {
    const VolumeSource first(paths.front(), data, true);
    model.inputs = first.input_channels();
    model.outputs = first.target_channels();
  }
  const CheckedFiles train_files = check_files(paths, model, true, paths.front().string());
  const CheckedFiles validation_files =
      check_files(find_files(data.validation, data, "data.validation"), model, true, paths.front().string());
  for (const CheckedFiles* files : {&train_files, &validation_files})
    bytes = std::accumulate(files->bytes.begin(), files->bytes.end(), bytes);
  device.require_host_memory(bytes, "the training and validation volumes");
  std::optional<Model> start;
  if (config.train.start_from) start = load_model(config.train.start_from->path(), {});

  train = read_all(train_files, data, "data.train");
  validation = read_all(validation_files, data, "data.validation");
  data.train = specs_of(train_files);
  data.validation = specs_of(validation_files);
  if (!data.spacing) data.spacing = train.front().spacing;
  if (!model.config.train.patch) model.config.train.patch = default_patch(train);
  if (start && !data.normalize) data.normalize = start->config.data.normalize;
  if (data.task == Task::classify) {
    if (start && data.classes.empty()) data.classes = start->config.data.classes;
    resolve_classes(data, train);
    model.outputs = static_cast<int>(data.classes.size());
  }
  resolve_normalization(model, train);
  model.parameters = model.network().initial_parameters(config.train.seed);
  if (start) start_from(model, *start);
  for (std::vector<Volume>* volumes : {&train, &validation}) {
    for (Volume& volume : *volumes) model.prepare(volume);
  }
}

}  // namespace ag
