#include "predict/prediction_chunks.h"

#include "base/error.h"
#include "base/parallel.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

constexpr uint8_t kNoFlag = 255;

// The smallest type that has room for the labels and, at its top, for the fill value.
std::pair<storage::Number, int64_t> label_type(const Model& model) {
  const std::vector<int64_t>& classes = model.config->data.classes;
  const auto fits = [&](int64_t fill) {
    return std::ranges::all_of(classes, [&](int64_t label) { return label >= 0 && label < fill; });
  };
  if (fits(UINT8_MAX)) return {storage::Number::uint8, UINT8_MAX};
  if (fits(UINT16_MAX)) return {storage::Number::uint16, UINT16_MAX};
  return {storage::Number::int64, INT64_MAX};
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

bool has_value_past(const TileResult& tile, int channels, double largest) {
  for (int c = 0; c < channels; ++c) {
    for (int64_t v = 0, voxels = voxel_count(tile.box.extent); v < voxels; ++v) {
      if (std::abs(tile.value(c, v)) > largest) return true;
    }
  }
  return false;
}

// Converts a box of a tile's values into the corner of a chunk.
template <class From, class To, class Convert>
void convert_box(const From* from, const Extent& extent, const Box& box, To* to, const Extent& chunk,
                 const Convert& convert) {
  for (int z = 0; z < box.extent[0]; ++z) {
    for (int y = 0; y < box.extent[1]; ++y) {
      const From* row = from + math::flat_index(extent, box.origin[0] + z, box.origin[1] + y, box.origin[2]);
      // The rows are too short for the processor to foresee.
      constexpr int kRowsAhead = 8;
      for (int x = 0; y + kRowsAhead < box.extent[1] && x < box.extent[2]; x += 64 / sizeof(From)) {
        __builtin_prefetch(row + int64_t{kRowsAhead} * extent[2] + x);
      }
      std::transform(row, row + box.extent[2], to + math::flat_index(chunk, z, y, 0), convert);
    }
  }
}

}  // namespace

storage::Number OutputFormat::number_for(const Model& model) const {
  return number.value_or(model.normalization.target.needs_float64() ? storage::Number::float64
                                                                    : storage::Number::float32);
}

std::vector<OutputDataset> output_datasets(const Model& model, const OutputFormat& format) {
  std::vector<OutputDataset> datasets;
  if (!format.labels_only) datasets.push_back({false, model.outputs, format.number_for(model)});
  if (const Head head = model.config->head(); head != Head::linear) {
    const auto [number, fill] = label_type(model);
    datasets.push_back({true, head == Head::sigmoid ? model.outputs : 0, number, fill});
  }
  return datasets;
}

ChunkEncoder::ChunkEncoder(const VolumeFile& input, const Model& model, const OutputFormat& format,
                           const Extent& tile_size)
    : model_(model),
      input_(input.path()),
      datasets_(output_datasets(model, format)),
      compression_(format.compression),
      has_frames_(input.has_frames()),
      chunk_(chunk_of(tile_size, input.extent())) {}

storage::Shape ChunkEncoder::dimensions(const OutputDataset& dataset, int frame, int channel,
                                        const Extent& position) const {
  storage::Shape shape(position.begin(), position.end());
  if (dataset.channels > 0) shape.insert(shape.begin(), channel);
  if (has_frames_) shape.insert(shape.begin(), frame);
  return shape;
}

void ChunkEncoder::fill_chunk(const OutputDataset& output, int channel, const TileResult& tile,
                              const Box& box, std::byte* chunk) const {
  const auto convert = [&]<class From, class Convert>(const From* from, const Convert& each) {
    convert_box(from, tile.box.extent, box, reinterpret_cast<std::invoke_result_t<Convert, From>*>(chunk),
                chunk_, each);
  };
  if (output.channels == 0) {
    std::vector<int64_t> values{output.fill.value()};
    std::ranges::copy(model_.config->data.classes, std::back_inserter(values));
    const auto convert_labels = [&]<class Label>(Label /*kind*/) {
      convert(tile.labels.data(),
              [table = values.data() - kNoLabel](int16_t index) { return static_cast<Label>(table[index]); });
    };
    if (output.number == storage::Number::uint8) return convert_labels(uint8_t{});
    return output.number == storage::Number::uint16 ? convert_labels(uint16_t{}) : convert_labels(int64_t{});
  }
  const float* plane = tile.planes.data() + channel * voxel_count(tile.box.extent);
  const auto convert_floats = [&](const auto& store) {
    if (tile.units.scale.empty()) return convert(plane, [&](float value) { return store(value); });
    convert(plane, [&](float value) { return store(static_cast<float>(tile.units.undo(channel, value))); });
  };
  if (output.is_labels) {
    convert(plane, [](float chance) -> uint8_t {
      return std::isnan(chance) ? kNoFlag : chance > 0.5F ? 1 : 0;
    });
  } else if (output.number == storage::Number::uint8) {
    convert(plane, [](float chance) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and this way it vectorises
      return static_cast<uint8_t>(std::isnan(chance) ? 0 : chance * kByteSteps + 0.5F);
    });
  } else if (output.number == storage::Number::float64) {
    convert(plane, [&](float value) { return tile.units.undo(channel, value); });
  } else if (output.number == storage::Number::float16) {
    convert_floats([](float value) { return storage::Half(value); });
  } else {
    convert_floats(std::identity());
  }
}

std::vector<EncodedChunk> ChunkEncoder::encode(int frame, const TileResult& tile) const {
  if (datasets_.front().number == storage::Number::float16 && model_.config->head() == Head::linear &&
      has_value_past(tile, model_.outputs, storage::Half::kLargest)) {
    refuse("{}: a prediction is past {}, the largest float16; leave out `dtype`", input_,
           storage::Half::kLargest);
  }
  std::vector<std::pair<size_t, int>> planes;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    if (datasets_[i].channels == 0 ? tile.labels.empty() : tile.planes.empty()) continue;
    for (int c = 0; c < std::max(datasets_[i].channels, 1); ++c) planes.emplace_back(i, c);
  }
  const Partition boxes{tile.box.extent, chunk_};
  std::vector<EncodedChunk> chunks(planes.size() * boxes.count());
  parallel_for(std::ssize(chunks), [&](int64_t index) {
    const auto [number, channel] = planes[index / boxes.count()];
    const OutputDataset& dataset = datasets_[number];
    const Box box = boxes.at(index % boxes.count());
    const size_t value_bytes = storage::size_of(dataset.number);
    thread_local std::vector<std::byte> values;
    if (box.extent != chunk_) values.clear();  // so that what lies past the volume's edge is zero
    values.resize(voxel_count(chunk_) * value_bytes);
    fill_chunk(dataset, channel, tile, box, values.data());
    const storage::Bytes bytes = storage::encode_chunk(compression_, value_bytes, values);
    chunks[index] = {number,
                     dimensions(dataset, frame, channel, moved(box, tile.box.origin).origin),
                     {bytes.begin(), bytes.end()}};
  });
  return chunks;
}

}  // namespace ag
