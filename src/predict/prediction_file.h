// The files that `predict` writes for one input. docs/batches.md and docs/formats.md describe them.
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

// `is_extra` is for the probabilities or the spread, where they have a file of their own.
using SinkMaker =
    std::function<std::unique_ptr<storage::ArraySink>(const storage::Geometry& geometry, bool is_extra)>;

// The bytes that the sinks of a batch may still use, to hold values until they can write them.
using SinkMemory = std::atomic<int64_t>;

class PredictionFile {
 public:
  PredictionFile(const SinkMaker& make_sink, const VolumeFile& input, const Model& model,
                 const ChunkEncoder& encoder, SinkMemory& memory);

  // Any thread may call these.
  void write(const OutputFrame& frame, const TileResult& tile);
  void write(std::span<const EncodedChunk> chunks);

  // Null unless that volume's values lie in memory as float32, along the volume's own axes.
  float* planes_in_memory(const OutputFrame& frame) const;

  void commit(const Provenance& provenance);

 private:
  bool is_dense_in_memory() const;
  std::map<std::string, std::string> attributes_of(const Provenance& provenance) const;

  const ChunkEncoder& encoder_;
  std::string input_axes_;
  std::string groups_;  // a line for each
  int lead_;
  std::vector<std::shared_ptr<void>> loans_;                // of the sinks' memory, which end with these
  std::vector<std::unique_ptr<storage::ArraySink>> sinks_;  // one for all datasets, or one for each
};

}  // namespace ag
