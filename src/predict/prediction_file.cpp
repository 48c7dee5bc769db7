#include "predict/prediction_file.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/parallel.h"
#include "data/anatomy.h"
#include "data/forecast_time.h"
#include "data/formats.h"

namespace ag {
namespace {

constexpr const char* kValuesName = "predictions";
constexpr const char* kLabelsName = "labels";
constexpr const char* kSpreadName = "spread";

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

storage::ForecastTimes forecast_times(const Coordinate& time, const Model& model, int steps) {
  storage::ForecastTimes times{time.dimension(), time.positions(),
                               std::vector<double>(time.positions().size() * steps)};
  for (int step = 0; step < steps; ++step) {
    const std::vector<double> valid =
        valid_times(time, (step + 1) * model.config->data.lead,
                    model.lead_seconds ? std::optional((step + 1) * *model.lead_seconds) : std::nullopt);
    if (valid.empty()) return {time.dimension(), time.positions()};
    for (size_t start = 0; start < valid.size(); ++start) times.valid[start * steps + step] = valid[start];
  }
  return times;
}

// xarray lines arrays up by the names of their dimensions, so a forecast's must be those of the truth.
void name_dimensions(storage::Geometry& geometry, bool channels_are_inputs) {
  for (size_t d = 0; d < geometry.input_axes.size(); ++d) {
    const char letter = geometry.input_axes[d];
    const std::string name = geometry.input->dimension(d).scale_name;
    const bool is_same = letter == 'c'
                             ? channels_are_inputs && geometry.input->shape()[d] == geometry.lengths.at('c')
                             : letter != 't' && geometry.lengths.contains(letter);
    if (is_same && !name.empty() && !geometry.coordinates.contains(letter)) geometry.names[letter] = name;
  }
}

// That of the input, but a forecast has the times that it is for.
storage::Geometry prediction_geometry(const VolumeFile& input, const Model& model, const OutputGrid& grid) {
  const Field& first = input.first_input();
  const auto [depth, height, length] = grid.arranged(input.extent());
  storage::Geometry geometry{.lengths = {{'c', model.outputs}, {'z', depth}, {'y', height}, {'x', length}},
                             .classes = channel_classes(model),
                             .array_names = {kValuesName, kLabelsName, kSpreadName},
                             .affine = affine_along(first.dataset(), grid.input_axes(), "xyz"),
                             .input = first.shared_dataset(),
                             .input_axes = grid.input_axes()};
  if (first.spacing()) geometry.spacing = grid.arranged(*first.spacing());
  const auto [samples, starts, steps] = grid.frames();
  for (const char letter : grid.leading_axes())
    geometry.lengths[letter] = letter == 'n' ? samples : letter == 't' ? starts : steps;
  if (grid.stacks_frames()) geometry.lengths['z'] = starts;
  const int lead = model.config->data.lead;
  for (int step = 1; geometry.lengths.contains('r') && step <= steps; ++step)
    geometry.leads.push_back(int64_t{step} * lead);
  const auto [z, y, x] = grid.arranged(std::array{'z', 'y', 'x'});
  for (const auto& [letter, seen] : {std::pair{'n', 'n'}, {'t', 't'}, {'z', z}, {'y', y}, {'x', x}}) {
    const Coordinate* coordinate = letter == 't' && grid.stacks_frames() ? nullptr : input.coordinate(seen);
    if (!coordinate) continue;
    if (letter == 't' && lead > 0) {
      geometry.forecast = forecast_times(*coordinate, model, steps);
    } else if (coordinate->scale().shape()[0] == std::ssize(coordinate->positions())) {
      geometry.coordinates[letter] = coordinate->dimension();
    }
  }
  const std::span<const InputChannel> channels = model.lagged_channels;
  if (lead > 0) name_dimensions(geometry, !channels.empty() && channels.front().output == 0);
  return geometry;
}

storage::ArrayMeaning meaning_of(const OutputDataset& dataset, const VolumeFile& input, const Model& model,
                                 const ChunkEncoder& encoder) {
  storage::ArrayMeaning meaning{
      .axes = encoder.axes(dataset), .units = predicted_units(input, model), .is_labels = dataset.is_labels};
  if (dataset.is_labels) return meaning;
  meaning.classes = channel_classes(model);
  if (dataset.number == storage::Number::uint8) meaning.scale = 1.0 / kByteSteps;
  return meaning;
}

// Null if there is not that much.
std::shared_ptr<void> borrow_from(SinkMemory& memory, size_t bytes) {
  const auto wanted = static_cast<int64_t>(bytes);
  std::shared_ptr<void> loan(&memory, [wanted](SinkMemory* lender) { *lender += wanted; });
  return (memory -= wanted) >= 0 ? loan : nullptr;
}

}  // namespace

bool has_model_of(const std::filesystem::path& path, const Provenance& provenance) {
  return open_container(path)->text_attribute(storage::kModelDigestAttribute) ==
         as_hex(provenance.model_digest);
}

bool has_input_of(const std::filesystem::path& path, const Provenance& provenance) {
  return open_container(path)->text_attribute(storage::kInputDigestAttribute) ==
         as_hex(provenance.input_digest);
}

PredictionFile::PredictionFile(const SinkMaker& make_sink, const VolumeFile& input, const Model& model,
                               const ChunkEncoder& encoder, SinkMemory& memory)
    : encoder_(encoder),
      input_axes_(input.first_input().axes().letters),
      groups_(fmt::format("{}", fmt::join(input.groups(), "\n"))),
      lead_(model.config->data.lead) {
  const bool holds_one_image = encoder.format().holds_one_image();
  storage::Geometry geometry = prediction_geometry(input, model, encoder.grid());
  for (const OutputDataset& dataset : encoder.datasets()) {
    const storage::ChunkedLayout layout{
        encoder.dimensions(dataset, encoder.grid().frames(), dataset.channels, input.extent()),
        encoder.dimensions(dataset, {1, 1, 1}, 1, encoder.chunk()), dataset.number,
        encoder.format().compression, holds_one_image ? std::nullopt : dataset.fill};
    if (holds_one_image)
      geometry.memory =
          loans_.emplace_back(borrow_from(memory, layout.padded_bytes())) ? layout.padded_bytes() : 0;
    const bool is_extra = dataset.is_spread || (!dataset.is_labels && model.config->head() != Head::linear);
    if (holds_one_image || sinks_.empty()) sinks_.push_back(make_sink(geometry, holds_one_image && is_extra));
    sinks_.back()->add_chunked(dataset.is_labels   ? kLabelsName
                               : dataset.is_spread ? kSpreadName
                                                   : kValuesName,
                               layout, meaning_of(dataset, input, model, encoder));
  }
}

bool PredictionFile::is_dense_in_memory() const {
  return !encoder_.grid().is_transposed() && sinks_.front()->values_in_memory(0) != nullptr;
}

float* PredictionFile::planes_in_memory(const OutputFrame& frame) const {
  const OutputDataset& first = encoder_.datasets().front();
  if (!is_dense_in_memory() || first.is_labels || first.number != storage::Number::float32) return nullptr;
  return reinterpret_cast<float*>(sinks_.front()->values_in_memory(0)) +
         voxel_count(encoder_.volume()) * first.channels * encoder_.grid().index_of(frame);
}

void PredictionFile::write(const OutputFrame& frame, const TileResult& tile) {
  if (!is_dense_in_memory()) return write(encoder_.encode(frame, tile));
  std::vector<std::byte*> arrays(encoder_.datasets().size());
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = sinks_.front()->values_in_memory(i);
  encoder_.fill_arrays(frame, tile, arrays);
}

void PredictionFile::write(std::span<const EncodedChunk> chunks) {
  const auto write_one = [&](int64_t index) {
    const EncodedChunk& chunk = chunks[index];
    const size_t sink = std::min(chunk.dataset, sinks_.size() - 1);
    sinks_[sink]->write_chunk(chunk.dataset - sink, chunk.origin, chunk.bytes);
  };
  // Encoded chunks have nothing left to compute, and their library takes one at a time.
  const storage::Format* format = encoder_.format().file;
  const ThreadScope threads(format != nullptr && format->takes_encoded_chunks ? 1 : host_threads());
  parallel_for(std::ssize(chunks), write_one);
}

// Only a native file from a native input records paths, since the folders of scans are often named after
// patients.
std::map<std::string, std::string> PredictionFile::attributes_of(const Provenance& provenance) const {
  std::map<std::string, std::string> attributes{
      {storage::kVersionAttribute, AG_VERSION},
      {storage::kModelDigestAttribute, as_hex(provenance.model_digest)},
      {storage::kInputDigestAttribute, as_hex(provenance.input_digest)}};
  const storage::Format* format = encoder_.format().file;
  if (format == nullptr || format->holds_one_image) return attributes;
  attributes["input_axes"] = input_axes_;
  if (!groups_.empty()) attributes["groups"] = groups_;
  if (is_native(*format) && is_native(format_for(provenance.input)))
    attributes.insert({{"model", provenance.model}, {"input", provenance.input}});
  return attributes;
}

// The labels come last, so a file of them means that the work is done.
void PredictionFile::commit(const Provenance& provenance) {
  for (const std::unique_ptr<storage::ArraySink>& sink : sinks_) {
    for (const auto& [name, text] : attributes_of(provenance)) sink->set_attribute(name, text);
    if (lead_ > 0) sink->set_attribute("lead", lead_);
    sink->commit();
  }
  loans_.clear();
}

}  // namespace ag
