// The file that `predict` writes for one input. docs/batches.md gives the format.
#pragma once

#include "predict/prediction_chunks.h"
#include "storage/array_sink.h"

namespace ag {

// What an output was made from.
struct Provenance {
  std::string model;
  uint64_t model_digest = 0;  // also of the options that change the result
  std::string input;
  uint64_t input_digest = 0;
};

// Whether the file at `path` records that digest. Refuses one that cannot be opened.
bool has_model_of(const std::filesystem::path& path, const Provenance& provenance);
bool has_input_of(const std::filesystem::path& path, const Provenance& provenance);

using SinkMaker = std::function<std::unique_ptr<storage::ArraySink>(const storage::Geometry&)>;

class PredictionFile {
 public:
  PredictionFile(const SinkMaker& make_sink, const VolumeFile& input, const Model& model,
                 const ChunkEncoder& encoder);

  // Any thread may call this.
  void write(std::span<const EncodedChunk> chunks);

  void commit(const Provenance& provenance);

 private:
  std::unique_ptr<storage::ArraySink> sink_;
};

}  // namespace ag
