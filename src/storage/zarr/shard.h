// A shard is many chunks in one file, with an index of where each lies.
#pragma once

#include "storage/zarr/decoder.h"

namespace ag::storage::zarr {

inline constexpr std::string_view kShardingCodec = "sharding_indexed";

// The layout that all shards of an array have. A refusal from here does not name the array or the shard.
class Sharding {
 public:
  // One shard's bytes, wherever they are.
  struct Shard {
    int64_t size;
    std::function<void(int64_t offset, Room bytes)> read;
  };

  struct Stretch {
    int64_t offset;
    int64_t bytes;
  };

  Sharding(const Codec& codec, const Shape& shard);

  const Shape& chunk() const { return chunk_; }
  const std::vector<Codec>& codecs() const { return codecs_; }
  int64_t chunk_count() const { return value_count(counts_); }
  int64_t index_bytes() const;

  // Reads the whole index, so it is meant to be called once for a shard.
  void verify(const Shard& shard) const;

  // Of the chunk that has this position of the array. Nothing if the chunk is absent.
  std::optional<Stretch> locate(const Shard& shard, const Shape& position) const;

 private:
  int64_t index_offset(const Shard& shard) const;

  Shape chunk_;
  Shape counts_;
  std::vector<Codec> codecs_;
  bool index_comes_first_;
  bool is_big_endian_ = false;
  bool has_checksum_ = false;
};

}  // namespace ag::storage::zarr
