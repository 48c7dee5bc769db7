#include "engine/prediction_file.h"

#include <numeric>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "data/files.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr uint8_t kNoFlag = 255;
constexpr float kByteSteps = 255;

// The smallest type that has room for the labels and, at its top, for the fill value.
std::pair<io::Number, int64_t> label_type(const Model& model) {
  const std::vector<int64_t>& classes = model.config.data.classes;
  const auto fits = [&](int64_t fill) {
    return std::ranges::all_of(classes, [&](int64_t label) { return label >= 0 && label < fill; });
  };
  if (fits(UINT8_MAX)) return {io::Number::uint8, UINT8_MAX};
  if (fits(UINT16_MAX)) return {io::Number::uint16, UINT16_MAX};
  return {io::Number::int64, INT64_MAX};
}

// About 64^3 voxels, as near to a cube as the tile allows.
Extent chunk_of(const Extent& tile, const Extent& volume) {
  constexpr int64_t kChunkVoxels = 1 << 18;
  int edge = 64;
  while (edge < kChunkVoxels && voxel_count(clipped({2 * edge, 2 * edge, 2 * edge}, tile)) <= kChunkVoxels)
    edge *= 2;
  Extent chunk{};
  for (int axis = 0; axis < 3; ++axis) {
    int parts = ceil_div(tile[axis], edge);
    while (tile[axis] < volume[axis] && tile[axis] % parts != 0) ++parts;
    chunk[axis] = ceil_div(tile[axis], parts);
    if (chunk[axis] < edge / 8) chunk[axis] = tile[axis];
  }
  return chunk;
}

std::string as_hex(uint64_t digest) { return fmt::format("{:016x}", digest); }

// Converts a box of a tile's values into the corner of a chunk.
template <class From, class To, class Convert>
void convert_box(const From* from, const Extent& extent, const Box& box, To* to, const Extent& chunk,
                 const Convert& convert) {
  for (int z = 0; z < box.extent[0]; ++z) {
    for (int y = 0; y < box.extent[1]; ++y) {
      const From* row = from + math::flat_index(extent, box.origin[0] + z, box.origin[1] + y, box.origin[2]);
      std::transform(row, row + box.extent[2], to + math::flat_index(chunk, z, y, 0), convert);
    }
  }
}

}  // namespace

size_t label_bytes(const Model& model) {
  const Head head = model.config.head();
  return head == Head::softmax   ? io::size_of(label_type(model).first)
         : head == Head::sigmoid ? model.outputs
                                 : 0;
}

size_t prediction_bytes(const Model& model, const OutputFormat& format) {
  return format.labels_only ? 0 : model.outputs * io::size_of(format.number);
}

bool has_model_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("model_digest") == as_hex(provenance.model_digest);
}

bool has_input_of(const std::filesystem::path& path, const Provenance& provenance) {
  return io::InputFile(path).text_attribute("input_digest") == as_hex(provenance.input_digest);
}

PredictionFile::PredictionFile(const std::filesystem::path& path, const VolumeFile& input, const Model& model,
                               const OutputFormat& format, const Extent& tile_size)
    : file_(path),
      model_(model),
      compression_(format.compression),
      has_frames_(input.has_frames()),
      chunk_(chunk_of(tile_size, input.extent())) {
  file_.set_attribute("/", "input_axes", input.first_input().axes().letters);
  add_scales(input);
  const Head head = model.config.head();
  if (!format.labels_only) {
    add_output("predictions", {.channels = model.outputs, .number = format.number}, input, {});
    if (head == Head::softmax)
      file_.set_attribute<int64_t>("predictions", "classes", model.config.data.classes);
    if (format.number == io::Number::uint8) {
      file_.set_attribute<double>("predictions", "scale_factor", std::array{1.0 / kByteSteps});
    }
  }
  if (head == Head::linear) return;
  const auto [number, fill] = label_type(model);
  add_output("labels",
             {.is_labels = true, .channels = head == Head::sigmoid ? model.outputs : 0, .number = number},
             input, fill);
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
  const std::map<char, int> lengths{{'t', has_frames_ ? input.volumes() : 0},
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

io::Shape PredictionFile::dimensions(const Output& output, int frames, int channels,
                                     const Extent& extent) const {
  io::Shape shape(extent.begin(), extent.end());
  if (output.channels > 0) shape.insert(shape.begin(), channels);
  if (has_frames_) shape.insert(shape.begin(), frames);
  return shape;
}

void PredictionFile::add_output(const std::string& name, Output output, const VolumeFile& input,
                                std::optional<int64_t> fill) {
  output.dataset =
      file_.add_chunked(name, {dimensions(output, input.volumes(), output.channels, input.extent()),
                               dimensions(output, 1, 1, chunk_), output.number, compression_, fill});
  outputs_.push_back(output);
  const std::string letters = std::string(has_frames_ ? "t" : "") + (output.channels > 0 ? "czyx" : "zyx");
  file_.set_attribute(name, "axistags", axistags_of(letters));
  file_.set_labels(name, letters);
  for (size_t d = 0; !scales_.empty() && d < letters.size(); ++d) {
    file_.attach_scale(name, d, scales_.at(letters[d]));
  }
  if (const std::optional<Spacing> spacing = input.first_input().spacing()) {
    file_.set_attribute<double>(name, "element_size_um", *spacing);
  }
}

void PredictionFile::fill_chunk(const Output& output, int channel, const TileResult& tile, const Box& box,
                                std::byte* chunk) const {
  const auto convert = [&]<class From, class Convert>(const From* from, const Convert& each) {
    convert_box(from, tile.box.extent, box, reinterpret_cast<std::invoke_result_t<Convert, From>*>(chunk),
                chunk_, each);
  };
  if (output.channels == 0) {
    std::vector<int64_t> values{label_type(model_).second};
    std::ranges::copy(model_.config.data.classes, std::back_inserter(values));
    const auto convert_labels = [&]<class Label>(Label /*kind*/) {
      convert(tile.labels.data(),
              [table = values.data() - kNoLabel](int16_t index) { return static_cast<Label>(table[index]); });
    };
    if (output.number == io::Number::uint8) return convert_labels(uint8_t{});
    return output.number == io::Number::uint16 ? convert_labels(uint16_t{}) : convert_labels(int64_t{});
  }
  const float* plane = tile.planes.data() + channel * voxel_count(tile.box.extent);
  if (output.is_labels) {
    convert(plane, [](float chance) -> uint8_t {
      return std::isnan(chance) ? kNoFlag : chance > 0.5F ? 1 : 0;
    });
  } else if (output.number == io::Number::uint8) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and this way it vectorises
    convert(plane, [](float chance) {
      return static_cast<uint8_t>(std::isnan(chance) ? 0 : chance * kByteSteps + 0.5F);
    });
  } else if (output.number == io::Number::float16) {
    convert(plane, [](float value) { return io::Half(value); });
  } else {
    convert(plane, [](float value) { return value; });
  }
}

void PredictionFile::write(int frame, const TileResult& tile) {
  if (outputs_.front().number == io::Number::float16 && model_.config.head() == Head::linear &&
      std::ranges::any_of(tile.planes, [](float value) { return std::abs(value) > io::Half::kLargest; })) {
    refuse("{}: a prediction is past {}, the largest float16; leave out --dtype", file_.path().string(),
           io::Half::kLargest);
  }
  std::vector<std::pair<const Output*, int>> planes;
  for (const Output& output : outputs_) {
    for (int c = 0; c < std::max(output.channels, 1); ++c) planes.emplace_back(&output, c);
  }
  const Partition chunks{tile.box.extent, chunk_};
  parallel_for(std::ssize(planes) * chunks.count(), [&](int64_t index) {
    const auto [output, channel] = planes[index / chunks.count()];
    const Box box = chunks.at(index % chunks.count());
    const size_t value_bytes = io::size_of(output->number);
    thread_local std::vector<std::byte> values;
    if (box.extent != chunk_) values.clear();  // so that what lies past the volume's edge is zero
    values.resize(voxel_count(chunk_) * value_bytes);
    fill_chunk(*output, channel, tile, box, values.data());
    file_.write_chunk(output->dataset,
                      dimensions(*output, frame, channel, moved(box, tile.box.origin).origin),
                      io::encode_chunk(compression_, value_bytes, values));
  });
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
