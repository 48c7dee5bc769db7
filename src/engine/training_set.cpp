#include "engine/training_set.h"

#include <fmt/ranges.h>

#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/files.h"
#include "data/hold_out.h"
#include "data/labels.h"
#include "data/sampler.h"
#include "data/spacing.h"
#include "data/tiles.h"
#include "engine/inputs.h"

namespace ag {
namespace {

std::vector<PathSpec> specs_of(const CheckedFiles& files) {
  std::vector<PathSpec> specs;
  specs.reserve(files.paths.size());
  for (const std::filesystem::path& path : files.paths) specs.push_back({.text = path.string()});
  return specs;
}

std::vector<Volume> read_all(const CheckedFiles& files, const Config& config) {
  std::vector<Volume> volumes;
  for (const std::filesystem::path& path : files.paths) {
    const VolumeSource source(path, config, true);
    for (int index = 0; index < source.volumes(); ++index) volumes.push_back(read_volume(source, index));
  }
  return volumes;
}

void require_target(std::span<const Volume> volumes, std::string_view purpose) {
  if (volumes.empty() || std::ranges::any_of(volumes, &Volume::has_target)) return;
  refuse("{}: no voxel to {} has a target; all are outside the mask, NaN or ignored",
         volumes.front().target_place, purpose);
}

bool has_only(std::span<const Volume> volumes, const std::vector<int64_t>& classes) {
  const auto known = [&](int64_t label) { return std::ranges::find(classes, label) != classes.end(); };
  return std::ranges::all_of(volumes,
                             [&](const Volume& volume) { return std::ranges::all_of(volume.labels, known); });
}

void resolve_normalization(Model& model, std::span<const Volume> train) {
  DataConfig& data = model.config.data;
  if (!data.normalize) {
    data.normalize = data.task == Task::classify && train.size() > 1 ? Normalize::volume : Normalize::dataset;
  }
  model.normalization.mode = *data.normalize;
  if (data.normalize == Normalize::dataset) model.normalization.input = standardising(train, &Volume::input);
  if (data.task == Task::regress && data.normalize_target) {
    model.normalization.target = standardising(train, &Volume::target);
  }
}

// Weights mean something only with the scaling that they were trained under, so that comes with them. A last
// layer that does not fit, or that stands for other classes, starts afresh.
std::string take_weights(Model& model, const Model& start) {
  const Network own = model.network();
  const Network other = start.network();
  const auto shape = [](const Layer& layer) { return std::tuple(layer.kind, layer.matrices, layer.inputs); };
  const bool same_head = model.outputs == start.outputs && model.config.head() == start.config.head() &&
                         model.config.data.classes == start.config.data.classes;
  const std::string path = model.config.train.start_from->path().string();
  if (!std::ranges::equal(own.layers, other.layers, {}, shape, shape) ||
      (other.config.bias && !own.config.bias)) {
    refuse("train.start_from: {} is {}, which does not fit this run's {}", path, other.describe(),
           own.describe());
  }
  std::copy_n(start.parameters.begin(), same_head ? own.parameter_count() : own.layers.back().weight_offset,
              model.parameters.begin());
  const auto keep = [](Scaling& scaling, const Scaling& earlier) {
    if (!scaling.scale.empty() && !earlier.scale.empty()) scaling = earlier;
  };
  keep(model.normalization.input, start.normalization.input);
  if (same_head) keep(model.normalization.target, start.normalization.target);
  return fmt::format("start: the weights of {}{}", path,
                     same_head ? "" : ", but a new last layer, since the outputs differ");
}

}  // namespace

void TrainingSet::read(const Device& device) {
  DataConfig& data = model.config.data;
  const std::vector<std::filesystem::path> paths = find_files(data.train, data, "data.train");
  const VolumeSource first(paths.front(), model.config, true);
  model.inputs = first.input_channels();
  model.outputs = first.target_channels();
  const CheckedFiles train_files = check_files(paths, model, true, paths.front().string());
  const CheckedFiles validation_files =
      check_files(find_files(data.validation, data, "data.validation"), model, true, paths.front().string());
  for (const CheckedFiles* files : {&train_files, &validation_files}) {
    bytes = std::inner_product(files->volume_bytes.begin(), files->volume_bytes.end(), files->volumes.begin(),
                               bytes);
  }
  device.require_host_memory(bytes, "the training and validation volumes");
  train = read_all(train_files, model.config);
  validation = read_all(validation_files, model.config);
  data.train = specs_of(train_files);
  data.validation = specs_of(validation_files);
}

void TrainingSet::choose_validation() {
  if (model.config.data.validation_fraction > 0) {
    remarks.push_back("validation: " + hold_out(train, validation, model.config));
  }
  require_target(train, "train on");
  require_target(validation, "validate on");
  if (validation.empty()) {
    remarks.emplace_back(
        "validation: none, so every score is on training data; set data.validation or "
        "data.validation_fraction");
  }
  if (const std::vector<std::string> shared = find_overlap(train, validation); !shared.empty()) {
    remarks.push_back("warning: validation scores will flatter, since these are also trained on: " +
                      list_some(shared));
  }
}

void TrainingSet::resolve_shapes(const Model* start) {
  Config& config = model.config;
  model.spacing = median_spacing(train, &Volume::spacing);
  model.file_spacing = median_spacing(train, &Volume::stored_spacing);
  if (!config.train.patch) config.train.patch = default_patch(train, config.model, model.spacing);
  if (config.train.patch == kWholeVolume) config.train.foreground = 0;
  const Extent patch = clipped(*config.train.patch, enclosing(extents_of(train)));
  if (start && config.model.coarsening.empty() && config.model.architecture == Architecture::multigrid &&
      start->config.model.channels.size() == config.model.channels.size()) {
    config.model.coarsening = start->config.model.coarsening;
  }
  resolve_coarsening(config.model, patch, model.spacing);

  // One validation may take a twentieth of the run, at three times a step's voxel rate, or a second or two.
  constexpr double kNominalVoxelsPerSecond = 4e6;
  const double run_voxels = config.train.steps
                                ? static_cast<double>(*config.train.steps) * config.train.batch *
                                      static_cast<double>(voxel_count(patch))
                                : *config.train.max_seconds * kNominalVoxelsPerSecond;
  const std::string part =
      limit_validation(validation, static_cast<int64_t>(std::clamp(run_voxels * 3 / 20, 0x1p24, 0x1p60)));
  if (!part.empty()) remarks.push_back("validation: only " + part + ", to keep its share of the time small");
}

void TrainingSet::weigh_classes() {
  const Head head = model.config.head();
  const std::vector<double> counts = class_counts(train, head);
  double counted = 0;
  for (const Volume& volume : train) {
    for (int64_t v = 0; v < volume.voxels(); ++v) counted += volume.is_counted(v) ? 1 : 0;
  }
  std::vector<std::string> shares;
  for (size_t c = 0; c < counts.size(); ++c) {
    shares.push_back(fmt::format(
        "{} ({:.3g}%)", head == Head::softmax ? model.config.data.classes[c] : static_cast<int64_t>(c),
        100 * counts[c] / counted));
  }
  remarks.push_back(
      fmt::format("{}: {}", head == Head::softmax ? "classes" : "labels", fmt::join(shares, ", ")));

  ClassWeights& weights = model.config.train.class_weights;
  if (!weights.values.empty() && weights.values.size() != counts.size()) {
    refuse("train.class_weights has {}, but the classes are {}", count_of(weights.values.size(), "weight"),
           fmt::join(model.config.data.classes, ", "));
  }
  if (!std::exchange(weights.balanced, false)) return;
  for (const double count : counts) {
    weights.values.push_back(count > 0 ? counted / count / static_cast<double>(counts.size()) : 0);
  }
}

TrainingSet::TrainingSet(Model untrained, Volume volume, size_t volume_bytes)
    : model(std::move(untrained)), bytes(volume_bytes) {
  train.push_back(std::move(volume));
}

TrainingSet::TrainingSet(const Config& config, const Device& device) : model{.config = config} {
  DataConfig& data = model.config.data;
  std::optional<Model> start;
  if (config.train.start_from) start = load_model(config.train.start_from->path(), {});
  read(device);
  if (config.head() == Head::softmax) {
    if (start && data.classes.empty() && has_only(train, start->config.data.classes)) {
      data.classes = start->config.data.classes;
      if (!data.background && start->config.data.background != data.ignored_class()) {
        data.background = start->config.data.background;
      }
    }
    resolve_classes(data, train);
    model.outputs = static_cast<int>(data.classes.size());
  }
  choose_validation();
  resolve_shapes(start ? &*start : nullptr);
  if (start && !data.normalize) data.normalize = start->config.data.normalize;
  if (start && data.task == Task::regress && start->outputs == model.outputs) {
    data.normalize_target &= start->config.data.normalize_target;
  }
  resolve_normalization(model, train);
  model.parameters = model.network().initial_parameters(config.train.seed);
  if (start) remarks.push_back(take_weights(model, *start));

  for (Volume& volume : validation) {
    validation_sums.emplace_back(volume, config.head());
    model.prepare(volume);
  }
  for (Volume& volume : train) {
    model.prepare(volume);
    volume.values = model.familiar.include(volume);
  }
  if (data.task == Task::classify) weigh_classes();
}

}  // namespace ag
