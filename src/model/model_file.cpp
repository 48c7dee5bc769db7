#include "model/model_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/error.h"
#include "base/limits.h"
#include "base/parallel.h"
#include "data/labels.h"
#include "data/resampling.h"
#include "model/private_names.h"
#include "model/stored_arrays.h"
#include "model/stored_normalization.h"

namespace ag {
namespace {

constexpr hdf5::Storage kChecked = hdf5::Storage::checksummed;

// Calls body(dataset name, shape, the part of the parameters that it holds).
template <class Float, class Body>
void for_each_array(const Network& network, std::span<Float> parameters, const Body& body) {
  const std::vector<Layer>& layers = network.layers();
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    body(fmt::format("/layers/{}/weight", i), storage::Shape{layer.matrices, layer.inputs, layer.outputs},
         parameters.subspan(layer.weight_offset, layer.weight_count()));
    body(fmt::format("/layers/{}/bias", i), storage::Shape{layer.outputs},
         parameters.subspan(layer.bias_offset(), layer.outputs));
  }
}

void prepare(const Model& model, const Volume& volume, const Scaling& scaling, Block& block) {
  if (model.config->head() == Head::softmax && block.target.count > 0) {
    use_classes(block, model.config->data.classes, volume.target_place);
  }
  rescale(block, block.input, scaling);
  rescale(block, block.target, model.normalization.target);
}

// Only a piece at a time is in memory twice, or as float64.
void read_in_pieces(const Model& model, const Volume& volume, const Scaling& scaling, const Box& box,
                    Parts parts, Block& block) {
  block.extent = box.extent;
  block.mask.clear();
  std::mutex mutex;
  const Pieces pieces(volume, box, model.normalization.precision_for(volume.survey, scaling));
  parallel_for(pieces.groups(), [&](int64_t group) {
    pieces.read(group, parts, [&](const Box& part, Block& piece) {
      prepare(model, volume, scaling, piece);
      const std::scoped_lock lock(mutex);
      block.paste(piece, within(part, box).origin, {});
    });
  });
}

constexpr const char* kLaggedName = "/lagged_channels";

std::vector<InputChannel> read_lagged_channels(const hdf5::InputFile& file, const Model& model) {
  std::vector<InputChannel> channels;
  const DataConfig& data = model.config->data;
  if (!file.has(kLaggedName)) {
    // Format 1 has no such list, and tells only of a forecast of all its inputs.
    const bool is_all_state = data.lead > 0 && data.task == Task::regress && data.target == data.input;
    for (int c = 0; is_all_state && c < std::min(model.inputs, model.outputs); ++c)
      channels.push_back({.output = c});
    return channels;
  }
  const int count = model.inputs - static_cast<int>(data.uniform_channels());
  const std::vector<int64_t> rows = read_array<int64_t>(file, kLaggedName, {std::max(count, 0), 3});
  for (auto row = rows.begin(); row != rows.end(); row += 3) {
    if (std::ranges::count(data.lags(), row[0]) + (row[0] == 0 ? 1 : 0) == 0 || row[1] < -1 ||
        row[1] >= count || row[2] < -1 || row[2] >= model.outputs)
      refuse("{}: its {} makes no sense", file.path().string(), kLaggedName);
    channels.push_back({static_cast<int>(row[0]), static_cast<int>(row[1]), static_cast<int>(row[2])});
  }
  return channels;
}

}  // namespace

// Scaling comes first, since it tells padding by its exact value and clips hot voxels, and both would be
// smeared.
void Model::read(const Volume& volume, const Scaling& scaling, const Box& box, Parts parts,
                 Block& block) const {
  if (!volume.resampling) return read_on_file_grid(volume, scaling, box, parts, block);
  read_resampled(*volume.resampling, config->head(), box, block, [&](const Box& part, Block& source) {
    read_on_file_grid(volume, scaling, part, parts, source);
  });
}

void Model::read_on_file_grid(const Volume& volume, const Scaling& scaling, const Box& box, Parts parts,
                              Block& block) const {
  const Precision precision = normalization.precision_for(volume.survey, scaling);
  if (volume.held && scaling.replacements.empty()) {
    return volume.held->read(moved(box, volume.origin), parts, block,
                             {scaling, normalization.target, config->data.classes, precision});
  }
  if (precision == Precision::full) return read_in_pieces(*this, volume, scaling, box, parts, block);
  volume.read(box, parts, block);
  prepare(*this, volume, scaling, block);
}

Model::TruthAndPrediction Model::decode(const Coding& coding, const Scaling& scaling, const Block& block,
                                        int64_t voxel, int channel, float output) const {
  const int input = coding.base_of(channel);
  const double base = input == InputChannel::kNone ? 0 : scaling.undo(input, block.input.at(voxel)[input]);
  const Scaling& units = normalization.target;
  return {coding.undo(units.undo(channel, block.target.at(voxel)[channel]), base),
          coding.decode(channel, units.undo(channel, output), base)};
}

void Model::require_known_labels(const Volume& volume) const {
  if (config->head() != Head::softmax) return;
  for (const auto& [label, count] : volume.survey.label_counts)
    class_index(label, config->data.classes, volume.target_place);
}

bool Model::warn_if_unfamiliar(const Volume& volume, const Scaling& scaling, const Log& log) const {
  bool warned = false;
  const auto warn = [&](const std::string& objection) {
    warned |= !objection.empty();
    if (!objection.empty()) log.note(fmt::format("warning: {}: {}", volume.name, objection));
  };
  if (spacing && config->data.spacing && config->data.spacing != spacing) {
    if (!config->model.resamples()) warn(spacing_objection(*config->data.spacing, *spacing, true));
  } else if (spacing && volume.stored_spacing && (config->data.spacing || !config->model.resamples())) {
    // The file's own spacing is not what decides its grid.
    warn(
        spacing_objection(*volume.stored_spacing, file_spacing.value_or(*spacing), file_spacing.has_value()));
  }
  for (const Scaling::Replacement& padding : scaling.replacements)
    warn(fmt::format("channel {} seems to be padded with {:.7g}, which is read as background",
                     padding.channel, padding.from));
  warn(normalization.objection(volume.survey));
  warn(intensities.objection(volume.survey, scaling));
  return warned;
}

void require_known_channels(const Model& model) {
  for (const int channel : model.config->non_negative.value_or(std::vector<int>())) {
    if (channel >= model.outputs)
      refuse("predict.non_negative has the channel {}, but those of the target are 0 to {}", channel,
             model.outputs - 1);
  }
}

bool may_be_model_file(const std::filesystem::path& path) { return hdf5::is_hdf5(path); }

bool is_model_file(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored) || !may_be_model_file(path))
    return false;
  const hdf5::InputFile file(path);
  return file.has_attribute("format_version") && file.has("/config") && file.has("/layers");
}

void add_outline(hdf5::OutputFile& file, const Model& model) {
  add_list<int64_t>(file, "/channels", std::array<int64_t, 2>{model.inputs, model.outputs});
  add_list<int64_t>(file, "/classes", model.config->data.classes);
  add_normalization(file, model.normalization);
  std::vector<int64_t> rows;
  for (const auto [lag, present, output] : model.lagged_channels)
    rows.insert(rows.end(), {lag, present, output});
  if (!rows.empty()) file.add<int64_t>(kLaggedName, {std::ssize(model.lagged_channels), 3}, rows, kChecked);
}

void save_model(const Model& model, const std::filesystem::path& path) {
  hdf5::OutputFile file(path, hdf5::Metadata::checksummed);
  add_header(file, without_file_names(model.config));
  add_outline(file, model);
  file.add_text("/axes", model.axes);
  if (model.is_anatomical) file.add_text("/orientation", kUsualOrientation);
  if (model.spacing) add_list<double>(file, "/spacing", *model.spacing);
  if (model.file_spacing) add_list<double>(file, "/file_spacing", *model.file_spacing);
  if (!model.spacing_range.empty()) file.add<double>("/spacing_range", {3, 2}, model.spacing_range, kChecked);
  if (!model.target_units.empty())
    file.add_text("/target_units", fmt::format("{}\n", fmt::join(model.target_units, "\n")));
  if (model.lead_seconds) add_list<double>(file, "/lead_seconds", {&*model.lead_seconds, 1});
  if (const std::optional<TimeStep>& step = model.time_step)
    add_list<double>(file, "/time_step",
                     std::array{step->shortest, step->longest, step->in_seconds ? 1.0 : 0.0});
  if (model.step) add_list<int64_t>(file, "/step", {&*model.step, 1});
  if (!model.scores.empty()) file.add_text("/validation", format_scores(model.scores));
  file.add<double>("/intensities", {model.inputs, IntensityRange::kBounds}, model.intensities.bounds,
                   kChecked);
  file.add<double>("/extremes", {model.inputs, 2}, model.intensities.extremes, kChecked);
  for_each_array(model.network(), std::span(model.parameters),
                 [&](const std::string& name, const storage::Shape& shape, std::span<const float> values) {
                   file.add(name, shape, values, kChecked);
                 });
  file.commit();
}

Model read_outline(const hdf5::InputFile& file, Config config) {
  const std::vector<int64_t> channels = read_list<int64_t>(file, "/channels", 2);
  const bool classes_fit =
      config.head() != Head::softmax ||
      (std::ssize(config.data.classes) == channels[1] &&
       config.data.classes == read_list<int64_t>(file, "/classes", static_cast<int>(channels[1])));
  if (std::ranges::min(channels) < 1 || std::ranges::max(channels) > kMostChannels || !classes_fit ||
      first_open_key(config)) {
    refuse("{}: its /config, /channels and /classes do not agree", file.path().string());
  }

  Model model{.config = ResolvedConfig(std::move(config)),
              .inputs = static_cast<int>(channels[0]),
              .outputs = static_cast<int>(channels[1])};
  model.normalization = read_normalization(file, model.config->data, model.inputs, model.outputs);
  model.lagged_channels = read_lagged_channels(file, model);
  require_known_channels(model);
  return model;
}

Model open_model(const std::filesystem::path& path, std::span<const std::string> overrides) {
  const auto opened = std::make_shared<const hdf5::InputFile>(path);
  const hdf5::InputFile& file = *opened;
  Model model = read_outline(file, read_header(file, StoredKind::model, overrides));
  model.config = model.config.with(
      [&](Config& config) { recall_file_names(config, read_stored_config(file, {}), path); });
  model.axes = file.dataset("/axes").read_text();
  model.is_anatomical = file.has("/orientation");
  if (file.has("/spacing")) read_array<double>(file, "/spacing", {3}, model.spacing.emplace());
  if (file.has("/file_spacing")) read_array<double>(file, "/file_spacing", {3}, model.file_spacing.emplace());
  if (file.has("/spacing_range")) model.spacing_range = read_array<double>(file, "/spacing_range", {3, 2});
  if (file.has("/target_units")) {
    std::istringstream lines(file.dataset("/target_units").read_text());
    model.target_units.resize(model.outputs);
    for (std::string& units : model.target_units) std::getline(lines, units);
  }
  if (file.has("/lead_seconds")) model.lead_seconds = read_list<double>(file, "/lead_seconds", 1).front();
  if (file.has("/time_step")) {
    const std::vector<double> step = read_list<double>(file, "/time_step", 3);
    model.time_step = {step[0], step[1], step[2] != 0};
  } else if (model.lead_seconds) {
    // Format 1 has only this.
    const double seconds = *model.lead_seconds / std::max(model.config->data.timed_steps(), 1);
    model.time_step = {seconds, seconds, true};
  }
  if (file.has("/step")) model.step = read_list<int64_t>(file, "/step", 1).front();
  if (file.has("/validation")) {
    const hdf5::Dataset scores = file.dataset("/validation");
    model.scores = parse_scores(scores.read_text(), scores.place());
  }
  model.intensities.bounds =
      read_array<double>(file, "/intensities", {model.inputs, IntensityRange::kBounds});
  if (format_of(file) > 1)
    model.intensities.extremes = read_array<double>(file, "/extremes", {model.inputs, 2});
  model.unread_file = opened;
  // A run that is still training may soon replace the file, so only what might not fit is put off.
  constexpr int64_t kFewParameters = 1 << 22;
  if (model.network().parameter_count() <= kFewParameters) model.load_parameters();
  return model;
}

void Model::load_parameters() {
  if (!unread_file) return;
  parameters.resize(network().parameter_count());
  for_each_array(network(), std::span(parameters),
                 [&](const std::string& name, const storage::Shape& shape, std::span<float> values) {
                   read_array(*unread_file, name, shape, values);
                 });
  unread_file.reset();
}

}  // namespace ag
