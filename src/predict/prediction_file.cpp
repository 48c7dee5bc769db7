#include "predict/prediction_file.h"

#include "base/error.h"
#include "data/forecast_time.h"
#include "data/formats.h"

namespace ag {
namespace {

constexpr const char* kValuesName = "predictions";
constexpr const char* kLabelsName = "labels";

std::string as_hex(uint64_t digest) { return fmt::format("{:016x}", digest); }

// A model that records no units may be forecasting its own input, whose units the file has.
std::vector<std::string> predicted_units(const VolumeFile& input, const Model& model) {
  const DataConfig& data = model.config->data;
  const bool is_of_input = model.config->head() == Head::linear && data.target == data.input;
  return model.target_units.empty() && is_of_input ? units_of(input.inputs()) : model.target_units;
}

// Empty unless the channels are the probabilities of classes.
std::vector<int64_t> channel_classes(const Model& model) {
  return model.config->head() == Head::softmax ? model.config->data.classes : std::vector<int64_t>();
}

// That of the input, but a forecast has the times that it is for.
storage::Geometry prediction_geometry(const VolumeFile& input, const Model& model) {
  const auto [depth, height, length] = input.extent();
  storage::Geometry geometry{.lengths = {{'c', model.outputs}, {'z', depth}, {'y', height}, {'x', length}},
                             .spacing = input.first_input().spacing(),
                             .classes = channel_classes(model),
                             .array_names = {kValuesName, kLabelsName}};
  if (input.has_frames()) geometry.lengths['t'] = input.volumes();
  for (const char letter : std::string_view("tzyx")) {
    const Coordinate* coordinate = input.coordinate(letter);
    if (!coordinate) continue;
    if (const int lead = model.config->data.lead; letter == 't' && lead > 0) {
      geometry.forecast = {coordinate->dimension(), coordinate->positions(),
                           valid_times(*coordinate, lead, model.lead_seconds)};
    } else if (coordinate->scale().shape()[0] == std::ssize(coordinate->positions())) {
      geometry.coordinates[letter] = coordinate->dimension();
    }
  }
  return geometry;
}

storage::ArrayMeaning meaning_of(const OutputDataset& dataset, const VolumeFile& input, const Model& model) {
  storage::ArrayMeaning meaning{
      .axes = std::string(input.has_frames() ? "t" : "") + (dataset.channels > 0 ? "czyx" : "zyx"),
      .units = predicted_units(input, model)};
  if (dataset.is_labels) return meaning;
  meaning.classes = channel_classes(model);
  if (dataset.number == storage::Number::uint8) meaning.scale = 1.0 / kByteSteps;
  return meaning;
}

}  // namespace

bool has_model_of(const std::filesystem::path& path, const Provenance& provenance) {
  return open_container(path)->text_attribute("model_digest") == as_hex(provenance.model_digest);
}

bool has_input_of(const std::filesystem::path& path, const Provenance& provenance) {
  return open_container(path)->text_attribute("input_digest") == as_hex(provenance.input_digest);
}

PredictionFile::PredictionFile(const SinkMaker& make_sink, const VolumeFile& input, const Model& model,
                               const ChunkEncoder& encoder)
    : sink_(make_sink(prediction_geometry(input, model))) {
  sink_->set_attribute("input_axes", input.first_input().axes().letters);
  if (model.config->data.lead > 0) sink_->set_attribute("lead", model.config->data.lead);
  for (const OutputDataset& dataset : encoder.datasets()) {
    const storage::ChunkedLayout layout{
        encoder.dimensions(dataset, input.volumes(), dataset.channels, input.extent()),
        encoder.dimensions(dataset, 1, 1, encoder.chunk()), dataset.number, encoder.compression(),
        dataset.fill};
    sink_->add_chunked(dataset.is_labels ? kLabelsName : kValuesName, layout,
                       meaning_of(dataset, input, model));
  }
}

void PredictionFile::write(std::span<const EncodedChunk> chunks) {
  for (const EncodedChunk& chunk : chunks) sink_->write_chunk(chunk.dataset, chunk.origin, chunk.bytes);
}

void PredictionFile::commit(const Provenance& provenance) {
  sink_->set_attribute(storage::kVersionAttribute, AG_VERSION);
  sink_->set_attribute("model", provenance.model);
  sink_->set_attribute("model_digest", as_hex(provenance.model_digest));
  sink_->set_attribute("input", provenance.input);
  sink_->set_attribute("input_digest", as_hex(provenance.input_digest));
  sink_->commit();
}

}  // namespace ag
