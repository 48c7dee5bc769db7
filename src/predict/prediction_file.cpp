#include "predict/prediction_file.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "data/axistags.h"
#include "data/files.h"

namespace ag {
namespace {

std::string as_hex(uint64_t digest) { return fmt::format("{:016x}", digest); }

// A model that records no units may be forecasting its own input, whose units the file has.
std::vector<std::string> predicted_units(const VolumeFile& input, const Model& model) {
  const DataConfig& data = model.config.data;
  const bool is_of_input = model.config.head() == Head::linear && data.target == data.input;
  return model.target_units.empty() && is_of_input ? units_of(input.inputs()) : model.target_units;
}

}  // namespace

bool has_model_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("model_digest") == as_hex(provenance.model_digest);
}

bool has_input_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("input_digest") == as_hex(provenance.input_digest);
}

PredictionFile::PredictionFile(const std::filesystem::path& path, const VolumeFile& input, const Model& model,
                               const ChunkEncoder& encoder)
    : file_(path), model_(model), coordinates_(file_, input, model) {
  file_.set_attribute("/", "input_axes", input.first_input().axes().letters);
  if (const int64_t lead = model.config.data.lead; lead > 0)
    file_.set_attribute<int64_t>("/", "lead", {&lead, 1});
  for (const OutputDataset& dataset : encoder.datasets()) add_dataset(dataset, input, encoder);
}

void PredictionFile::add_dataset(const OutputDataset& dataset, const VolumeFile& input,
                                 const ChunkEncoder& encoder) {
  const std::string name = dataset.is_labels ? "labels" : "predictions";
  file_.add_chunked(name, {encoder.dimensions(dataset, input.volumes(), dataset.channels, input.extent()),
                           encoder.dimensions(dataset, 1, 1, encoder.chunk()), dataset.number,
                           encoder.compression(), dataset.fill});
  if (!dataset.is_labels && model_.config.head() == Head::softmax)
    file_.set_attribute<int64_t>(name, "classes", model_.config.data.classes);
  if (!dataset.is_labels && dataset.number == io::Number::uint8)
    file_.set_attribute<double>(name, "scale_factor", std::array{1.0 / kByteSteps});
  const std::string letters =
      std::string(input.has_frames() ? "t" : "") + (dataset.channels > 0 ? "czyx" : "zyx");
  const std::optional<Spacing> spacing = input.first_input().spacing();
  for (const auto& [key, text] : axistag_attributes(letters, spacing)) file_.set_attribute(name, key, text);
  file_.set_labels(name, letters);
  coordinates_.attach_to(name, letters);
  if (const std::vector<std::string> units = predicted_units(input, model_); !units.empty()) {
    const bool are_alike = std::ranges::count(units, units.front()) == std::ssize(units);
    file_.set_attribute(name, are_alike ? "units" : "channel_units",
                        are_alike ? units.front() : fmt::format("{}", fmt::join(units, "; ")));
  }
  if (spacing) file_.set_attribute<double>(name, "element_size_um", *spacing);
}

void PredictionFile::write(std::span<const EncodedChunk> chunks) {
  for (const EncodedChunk& chunk : chunks) file_.write_chunk(chunk.dataset, chunk.origin, chunk.bytes);
}

void PredictionFile::commit(const Provenance& provenance) {
  file_.set_attribute("/", kVersionAttribute, AG_VERSION);
  file_.set_attribute("/", "model", provenance.model);
  file_.set_attribute("/", "model_digest", as_hex(provenance.model_digest));
  file_.set_attribute("/", "input", provenance.input);
  file_.set_attribute("/", "input_digest", as_hex(provenance.input_digest));
  file_.commit();
}

}  // namespace ag
