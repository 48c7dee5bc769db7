// From a chunk's stored bytes to its values. A refusal from here does not name the array or the chunk.
#pragma once

#include <climits>

#include "storage/codec.h"
#include "storage/zarr/array_layout.h"

namespace ag::storage::zarr {

// The libraries of some codecs count bytes in an int.
inline constexpr size_t kLargestChunk = INT_MAX;

using Room = std::span<std::byte>;

// What a chunk has become, part of the way through its encoding.
struct ChunkForm {
  NumberType type;
  Shape shape;
  std::vector<std::byte> fill;
  size_t bytes = 0;
  bool is_exact = true;  // false once it is compressed, when `bytes` is the most that it can take
};

// Undoes one codec. It returns the result, which lies in the room or in the encoded bytes.
using Undo = std::function<Bytes(Bytes encoded, Room room)>;

// Each of these returns nothing unless the codec is of its kind. Otherwise it turns `form` from what the
// codec takes into what it gives.
Undo undo_compressor(const Codec& codec, ChunkForm& form);
Undo undo_checksum(const Codec& codec, ChunkForm& form);
Undo undo_filter(const Codec& codec, ChunkForm& form);
Undo undo_sharding(const Codec& codec, ChunkForm& form);

// Any thread may use it.
class Decoder {
 public:
  // Refuses a codec that it does not know, by its name.
  Decoder(std::span<const Codec> codecs, const NumberType& type, const Shape& shape,
          std::vector<std::byte> fill);

  size_t chunk_bytes() const { return plain_.bytes; }
  size_t most_stored_bytes() const { return most_stored_bytes_; }

  // The values are in C order, and in this machine's byte order.
  void decode(Bytes stored, Room values) const;

  // For a chunk that is absent.
  void fill(Room values) const;

 private:
  struct Step {
    Undo undo;
    size_t room;
    std::optional<size_t> encoded_bytes;
  };

  ChunkForm plain_;
  std::vector<Step> steps_;  // in the order of decoding
  size_t most_stored_bytes_;
};

// Copies a whole chunk into a larger box of values, in which it starts at `corner`.
void place_chunk(Bytes values, const Shape& chunk, const Shape& corner, Room box_values, const Shape& box);

// Of RFC 3720.
uint32_t crc32c(Bytes bytes);

}  // namespace ag::storage::zarr
