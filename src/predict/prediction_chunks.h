// Turns the predictions for a tile into the compressed chunks of an output file.
#pragma once

#include "predict/output_grid.h"
#include "predict/predictor.h"
#include "storage/format.h"

namespace ag {

struct OutputFormat {
  bool labels_only = false;
  std::optional<storage::Number> number;  // a float, or uint8 for probabilities
  storage::Compression compression;
  bool probabilities = false;             // where they need a file of their own
  bool spread = false;                    // of an ensemble that regresses
  int rollout = 0;                        // its steps, or 0 for none
  const storage::Format* file = nullptr;  // null for arrays in memory, and until a file's is known

  bool holds_one_image() const { return file != nullptr && file->holds_one_image; }

  // Unless one is asked for: float32, or float64 where that is too coarse for the model's target.
  storage::Number number_for(const Model& model) const;
};

inline constexpr float kByteSteps = 255;  // of a probability in uint8

struct OutputDataset {
  bool is_labels;
  int channels;  // 0 without that axis
  storage::Number number;
  std::optional<int64_t> fill;  // the label outside the mask
  bool is_spread = false;

  size_t voxel_bytes() const { return std::max(channels, 1) * storage::size_of(number); }
};

std::vector<OutputDataset> output_datasets(const Model& model, const OutputFormat& format);

struct EncodedChunk {
  static auto fields(auto& self) { return std::tie(self.dataset, self.origin, self.bytes); }

  size_t dataset;
  storage::Shape origin;
  std::vector<std::byte> bytes;
};

class ChunkEncoder {
 public:
  // Chunks divide the tiles, so that each tile is compressed by itself.
  ChunkEncoder(const VolumeFile& input, const Model& model, const OutputFormat& format,
               const Extent& tile_size);

  std::span<const OutputDataset> datasets() const { return datasets_; }
  const Extent& volume() const { return volume_; }
  const Extent& chunk() const { return chunk_; }
  const OutputFormat& format() const { return format_; }
  const OutputGrid& grid() const { return grid_; }

  // A letter, and a number, for each of the dataset's dimensions. `position` is along the volume's axes.
  std::string axes(const OutputDataset& dataset) const;
  storage::Shape dimensions(const OutputDataset& dataset, const OutputFrame& frame, int channel,
                            const Extent& position) const;

  // Of the tile's planes and of its labels, as far as it has them. Any thread may call this.
  std::vector<EncodedChunk> encode(const OutputFrame& frame, const TileResult& tile) const;

  // The same, but straight into a dense array of the whole volume for each dataset. The grid must not be
  // transposed.
  void fill_arrays(const OutputFrame& frame, const TileResult& tile,
                   std::span<std::byte* const> arrays) const;

 private:
  // The dataset and the channel of each plane that the tile has. Refuses values that their type cannot hold.
  std::vector<std::pair<size_t, int>> planes_of(const TileResult& tile) const;

  // `chunk` is a place in an array of that extent.
  void fill_chunk(const OutputDataset& output, int channel, const TileResult& tile, const Box& box,
                  std::byte* chunk, const Extent& extent) const;
  std::vector<std::byte> as_stored(storage::Bytes chunk, storage::Number number) const;

  const Model& model_;
  std::string input_;
  std::vector<OutputDataset> datasets_;
  OutputFormat format_;
  OutputGrid grid_;
  Extent volume_;
  Extent chunk_;
};

}  // namespace ag
