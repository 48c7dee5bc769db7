#include "batch/prediction_file.h"

#include <numeric>
#include <set>

#include "base/error.h"
#include "data/axistags.h"
#include "data/files.h"

namespace ag {
namespace {

std::string as_hex(uint64_t digest) { return fmt::format("{:016x}", digest); }

}  // namespace

bool has_model_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("model_digest") == as_hex(provenance.model_digest);
}

bool has_input_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("input_digest") == as_hex(provenance.input_digest);
}

PredictionFile::PredictionFile(const std::filesystem::path& path, const VolumeFile& input, const Model& model,
                               const ChunkEncoder& encoder)
    : file_(path), model_(model) {
  file_.set_attribute("/", "input_axes", input.first_input().axes().letters);
  add_scales(input);
  for (const OutputDataset& dataset : encoder.datasets()) add_dataset(dataset, input, encoder);
}

void PredictionFile::add_scales(const VolumeFile& input) {
  std::set<std::string> names{"predictions", "labels", ""};
  const auto name_for = [&](char letter, std::string name) {
    while (!names.insert(name).second) name += letter;
    return scales_[letter] = name;
  };
  const io::Dataset& dataset = input.first_input().dataset();
  const std::string& letters = input.first_input().axes().letters;
  for (size_t d = 0; d < letters.size(); ++d) {
    const std::optional<io::Dataset> scale = dataset.scale(d);
    if (letters[d] != 'c' && scale && scale->holds_coordinates() && scale->shape()[0] == dataset.shape()[d]) {
      file_.add_scale(name_for(letters[d], scale->name()), *scale);
    }
  }
  if (scales_.empty()) return;

  // NetCDF's readers refuse a dataset with scales on only some dimensions, so the others get their indices.
  const auto [depth, height, length] = input.extent();
  const std::map<char, int> lengths{{'t', input.has_frames() ? input.volumes() : 0},
                                    {'c', model_.outputs},
                                    {'z', depth},
                                    {'y', height},
                                    {'x', length}};
  for (const auto& [letter, count] : lengths) {
    if (count == 0 || scales_.contains(letter)) continue;
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    if (letter == 'c' && model_.config.head() == Head::softmax) indices = model_.config.data.classes;
    file_.add<int64_t>(name_for(letter, {letter}), {count}, indices, io::Storage::plain);
  }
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
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d) {
    file_.attach_scale(name, d, scales_.at(letters[d]));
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
