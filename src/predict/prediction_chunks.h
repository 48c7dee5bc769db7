// Turns the predictions for a tile into the compressed chunks of an output file.
#pragma once

#include "predict/predictor.h"
#include "storage/codec.h"

namespace ag {

struct OutputFormat {
  bool labels_only = false;
  std::optional<storage::Number> number;  // a float, or uint8 for probabilities
  storage::Compression compression;

  // Unless one is asked for: float32, or float64 where that is too coarse for the model's target.
  storage::Number number_for(const Model& model) const;
};

inline constexpr float kByteSteps = 255;  // of a probability in uint8

struct OutputDataset {
  bool is_labels;
  int channels;  // 0 without that axis
  storage::Number number;
  std::optional<int64_t> fill;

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
  const Extent& chunk() const { return chunk_; }
  const storage::Compression& compression() const { return compression_; }

  // A number for each of the dataset's dimensions.
  storage::Shape dimensions(const OutputDataset& dataset, int frame, int channel,
                            const Extent& position) const;

  // Of the tile's planes and of its labels, as far as it has them. Any thread may call this.
  std::vector<EncodedChunk> encode(int frame, const TileResult& tile) const;

 private:
  void fill_chunk(const OutputDataset& output, int channel, const TileResult& tile, const Box& box,
                  std::byte* chunk) const;

  const Model& model_;
  std::string input_;
  std::vector<OutputDataset> datasets_;
  storage::Compression compression_;
  bool has_frames_;
  Extent chunk_;
};

}  // namespace ag
