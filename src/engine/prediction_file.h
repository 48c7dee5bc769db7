// The file that `predict` writes for one input. docs/files.md gives the format.
#pragma once

#include "engine/predictor.h"
#include "io/output_file.h"

namespace ag {

struct OutputFormat {
  bool labels_only = false;
  io::Number number = io::Number::float32;  // or float16, or uint8 for probabilities
  io::Compression compression;
};

// What an output was made from.
struct Provenance {
  std::string model;
  uint64_t model_digest = 0;  // also of the options that change the result
  std::string input;
  uint64_t input_digest = 0;
};

// The bytes for each voxel before compression.
size_t label_bytes(const Model& model);
size_t prediction_bytes(const Model& model, const OutputFormat& format);

// Whether the file at `path` records both digests. Refuses one that cannot be opened.
bool has_model_of(const std::filesystem::path& path, const Provenance& provenance);
bool has_input_of(const std::filesystem::path& path, const Provenance& provenance);

class PredictionFile {
 public:
  // Its chunks divide the tiles, so that each tile is compressed and written by itself.
  PredictionFile(const std::filesystem::path& path, const VolumeFile& input, const Model& model,
                 const OutputFormat& format, const Extent& tile_size);

  // Any thread may call this.
  void write(int frame, const TileResult& tile);

  void commit(const Provenance& provenance);

 private:
  struct Output {
    size_t dataset;
    bool is_labels;
    int channels;  // 0 without that axis
    io::Number number;
  };

  void add_scales(const VolumeFile& input);
  void add_output(const std::string& name, Output output, const VolumeFile& input,
                  std::optional<int64_t> fill);
  io::Shape dimensions(const Output& output, int frames, int channels, const Extent& extent) const;
  void fill_chunk(const Output& output, int channel, const TileResult& tile, const Box& box,
                  std::byte* chunk) const;

  io::OutputFile file_;
  const Model& model_;
  io::Compression compression_;
  bool has_frames_;
  Extent chunk_;
  std::map<char, std::string> scales_;  // by axis
  std::vector<Output> outputs_;
};

}  // namespace ag
