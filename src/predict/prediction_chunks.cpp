#include "predict/prediction_chunks.h"

#include "base/error.h"
#include "base/parallel.h"
#include "data/formats.h"
#include "kernels/math/crop.h"

namespace ag {
namespace {

// The smallest type that has room for the labels and, at its top, for the fill value.
std::pair<storage::Number, int64_t> label_type(const Model& model) {
  if (model.config->data.finds_objects()) return {storage::Number::int32, INT32_MAX};
  const std::vector<int64_t>& classes = model.config->data.classes;
  const auto fits = [&](int64_t fill) {
    return std::ranges::all_of(classes, [&](int64_t label) { return label >= 0 && label < fill; });
  };
  if (fits(UINT8_MAX)) return {storage::Number::uint8, UINT8_MAX};
  if (fits(UINT16_MAX)) return {storage::Number::uint16, UINT16_MAX};
  return {storage::Number::int64, INT64_MAX};
}

template <class T>
bool all_fit(std::span<const int64_t> labels) {
  return std::ranges::all_of(labels, [](int64_t label) { return std::in_range<T>(label); });
}

// Viewers know no fill value, and would show one as a class. So outside the mask, an image has 0, or the
// background if 0 is another class. Many of them misread int8.
std::pair<storage::Number, int64_t> image_label_type(const Model& model) {
  const DataConfig& data = model.config->data;
  const int64_t fill = std::ranges::count(data.classes, 0) > 0 ? data.background_class().value_or(0) : 0;
  if (model.config->head() == Head::sigmoid) return {storage::Number::uint8, 0};
  if (data.finds_objects()) return {storage::Number::int32, 0};
  return {all_fit<uint8_t>(data.classes)    ? storage::Number::uint8
          : all_fit<uint16_t>(data.classes) ? storage::Number::uint16
          : all_fit<int16_t>(data.classes)  ? storage::Number::int16
          : all_fit<int32_t>(data.classes)  ? storage::Number::int32
          : all_fit<uint32_t>(data.classes) ? storage::Number::uint32
                                            : storage::Number::int64,
          fill};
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
  return number.value_or(model.normalization.predicted().needs_float64() ? storage::Number::float64
                                                                         : storage::Number::float32);
}

std::vector<OutputDataset> output_datasets(const Model& model, const OutputFormat& format) {
  std::vector<OutputDataset> datasets;
  const Head head = model.config->head();
  if (head == Head::linear || (format.holds_one_image() ? format.probabilities : !format.labels_only))
    datasets.push_back({false, model.outputs, format.number_for(model)});
  if (format.spread) datasets.push_back({false, model.outputs, format.number_for(model), std::nullopt, true});
  if (head != Head::linear) {
    const auto [number, fill] = format.holds_one_image() ? image_label_type(model) : label_type(model);
    datasets.push_back({true, head == Head::sigmoid ? model.outputs : 0, number, fill});
  }
  return datasets;
}

ChunkEncoder::ChunkEncoder(const VolumeFile& input, const Model& model, const OutputFormat& format,
                           const Extent& tile_size)
    : model_(model),
      input_(input.path()),
      datasets_(output_datasets(model, format)),
      format_(format),
      grid_(input, format.file != nullptr && !is_native(*format.file), format.rollout),
      volume_(input.extent()),
      chunk_(chunk_of(tile_size, input.extent())) {}

std::string ChunkEncoder::axes(const OutputDataset& dataset) const {
  const bool has_channels = dataset.channels > (format_.holds_one_image() ? 1 : 0);
  return grid_.leading_axes() + (has_channels ? "czyx" : "zyx");
}

storage::Shape ChunkEncoder::dimensions(const OutputDataset& dataset, const OutputFrame& frame, int channel,
                                        const Extent& position) const {
  const auto [z, y, x] = grid_.arranged(position);
  const std::array all{
      frame.sample, frame.step, frame.rollout, channel, grid_.stacks_frames() ? frame.step : z, y, x};
  storage::Shape shape;
  for (const char axis : axes(dataset)) shape.push_back(all.at(storage::kOutputAxes.find(axis)));
  return shape;
}

// From the order of the volume's axes to that of the output's, and compressed if its format takes it so.
std::vector<std::byte> ChunkEncoder::as_stored(storage::Bytes chunk, storage::Number number) const {
  const auto value_bytes = static_cast<int64_t>(storage::size_of(number));
  std::vector<std::byte> turned;
  if (grid_.is_transposed()) {
    const auto [depth, height, length] = grid_.arranged(chunk_);
    const storage::Shape counts{depth, height, length};
    const std::array strides{value_bytes * chunk_[1] * chunk_[2], value_bytes * chunk_[2], value_bytes};
    turned.resize(chunk.size());
    storage::copy_strided(chunk.data(), grid_.arranged(strides), turned.data(),
                          storage::dense_strides(counts, value_bytes), counts, number);
    chunk = turned;
  }
  if (format_.file != nullptr && format_.file->takes_encoded_chunks)
    chunk = storage::encode_chunk(format_.compression, value_bytes, chunk);
  return {chunk.begin(), chunk.end()};
}

void ChunkEncoder::fill_chunk(const OutputDataset& output, int channel, const TileResult& tile,
                              const Box& box, std::byte* chunk, const Extent& extent) const {
  const auto convert = [&]<class From, class Convert>(const From* from, const Convert& each) {
    convert_box(from, tile.box.extent, box, reinterpret_cast<std::invoke_result_t<Convert, From>*>(chunk),
                extent, each);
  };
  if (!tile.objects.empty()) {
    return convert(tile.objects.data(), [fill = static_cast<int32_t>(output.fill.value())](int32_t number) {
      return number == kNoLabel ? fill : number;
    });
  }
  if (output.channels == 0) {
    std::vector<int64_t> values{output.fill.value()};
    std::ranges::copy(model_.config->data.classes, std::back_inserter(values));
    return storage::with_type(output.number, [&]<class Label>(Label /*kind*/) {
      if constexpr (std::is_integral_v<Label>) {
        convert(tile.labels.data(), [table = values.data() - kNoLabel](int16_t index) {
          return static_cast<Label>(table[index]);
        });
      }
    });
  }
  const float* plane =
      (output.is_spread ? tile.spread : tile.planes).data() + channel * voxel_count(tile.box.extent);
  const double scale = tile.units.scale_of(channel);
  const double offset = output.is_spread ? 0 : tile.units.undo(channel, 0);
  const auto convert_floats = [&](const auto& store) {
    if (tile.units.scale.empty()) return convert(plane, [&](float value) { return store(value); });
    convert(plane, [&](float value) { return store(static_cast<float>(value * scale + offset)); });
  };
  if (output.is_labels) {
    convert(plane, [fill = static_cast<uint8_t>(output.fill.value())](float chance) -> uint8_t {
      return std::isnan(chance) ? fill : chance > 0.5F ? 1 : 0;
    });
  } else if (output.number == storage::Number::uint8) {
    convert(plane, [](float chance) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and this way it vectorises
      return static_cast<uint8_t>(std::isnan(chance) ? 0 : chance * kByteSteps + 0.5F);
    });
  } else if (output.number == storage::Number::float64) {
    convert(plane, [&](float value) { return value * scale + offset; });
  } else if (output.number == storage::Number::float16) {
    convert_floats([](float value) { return storage::Half(value); });
  } else {
    convert_floats(std::identity());
  }
}

std::vector<std::pair<size_t, int>> ChunkEncoder::planes_of(const TileResult& tile) const {
  if (datasets_.front().number == storage::Number::float16 && model_.config->head() == Head::linear &&
      has_value_past(tile, model_.outputs, storage::Half::kLargest)) {
    refuse("{}: a prediction is past {}, the largest float16; leave out `dtype`", input_,
           storage::Half::kLargest);
  }
  std::vector<std::pair<size_t, int>> planes;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    if (datasets_[i].channels == 0 ? tile.labels.empty() && tile.objects.empty() : tile.planes.empty())
      continue;
    for (int c = 0; c < std::max(datasets_[i].channels, 1); ++c) planes.emplace_back(i, c);
  }
  return planes;
}

void ChunkEncoder::fill_arrays(const OutputFrame& frame, const TileResult& tile,
                               std::span<std::byte* const> arrays) const {
  constexpr int64_t kVoxelsOfTask = 1 << 16;
  const std::vector<std::pair<size_t, int>> planes = planes_of(tile);
  const Partition boxes{tile.box.extent, contiguous_part(tile.box.extent, kVoxelsOfTask)};
  parallel_for(std::ssize(planes) * boxes.count(), [&](int64_t index) {
    const auto [number, channel] = planes[index / boxes.count()];
    const OutputDataset& dataset = datasets_[number];
    const Box box = boxes.at(index % boxes.count());
    const auto [z, y, x] = moved(box, tile.box.origin).origin;
    const int64_t plane = grid_.index_of(frame) * std::max(dataset.channels, 1) + channel;
    const int64_t first = plane * voxel_count(volume_) + math::flat_index(volume_, z, y, x);
    fill_chunk(dataset, channel, tile, box, arrays[number] + first * storage::size_of(dataset.number),
               volume_);
  });
}

std::vector<EncodedChunk> ChunkEncoder::encode(const OutputFrame& frame, const TileResult& tile) const {
  const std::vector<std::pair<size_t, int>> planes = planes_of(tile);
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
    fill_chunk(dataset, channel, tile, box, values.data(), chunk_);
    chunks[index] = {number, dimensions(dataset, frame, channel, moved(box, tile.box.origin).origin),
                     as_stored(values, dataset.number)};
  });
  return chunks;
}

}  // namespace ag
