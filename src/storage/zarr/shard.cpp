#include "storage/zarr/shard.h"

#include <cstring>

#include "storage/block_source.h"

namespace ag::storage::zarr {
namespace {

// A chunk's offset and its length.
using IndexEntry = std::array<uint64_t, 2>;
constexpr IndexEntry kAbsentChunk{UINT64_MAX, UINT64_MAX};
constexpr int64_t kMostChunksInShard = 1 << 26;

}  // namespace

Sharding::Sharding(const Codec& codec, const Shape& shard)
    : chunk_(lengths_in(codec.settings, "chunk_shape")),
      codecs_(codecs_in(codec.settings, "codecs")),
      index_comes_first_(member(codec.settings, "index_location") == "start") {
  const auto divides = [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; };
  if (shard.empty() || !std::ranges::equal(chunk_, shard, divides))
    refuse("its shards of {} cannot be divided into chunks of {}", describe(shard), describe(chunk_));
  for (size_t d = 0; d < shard.size(); ++d) {
    if (shard[d] == 0 || shard[d] / chunk_[d] > kMostChunksInShard / chunk_count())
      refuse("its shards must have from 1 to {} chunks", kMostChunksInShard);
    counts_.push_back(shard[d] / chunk_[d]);
  }
  if (const Json& location = member(codec.settings, "index_location");
      !location.is_null() && location != "start" && location != "end") {
    refuse(R"(the index of its shards is at {}, and should be at "start" or "end")", excerpt(location));
  }
  for (const Codec& step : codecs_in(codec.settings, "index_codecs")) {
    if (has_checksum_ || (step.name != "bytes" && step.name != "crc32c"))
      refuse("the index of its shards needs the codec \"{}\", which anisogrid lacks there", step.name);
    is_big_endian_ |= member(step.settings, "endian") == "big";
    has_checksum_ = step.name == "crc32c";
  }
}

int64_t Sharding::index_bytes() const {
  return chunk_count() * int64_t{sizeof(IndexEntry)} + (has_checksum_ ? int64_t{sizeof(uint32_t)} : 0);
}

int64_t Sharding::index_offset(const Shard& shard) const {
  if (shard.size < index_bytes())
    refuse("it has {} bytes, and its index alone takes {}", shard.size, index_bytes());
  return index_comes_first_ ? 0 : shard.size - index_bytes();
}

void Sharding::verify(const Shard& shard) const {
  const int64_t offset = index_offset(shard);
  if (!has_checksum_) return;
  std::vector<uint32_t> index(index_bytes() / sizeof(uint32_t));
  shard.read(offset, std::as_writable_bytes(std::span(index)));
  if (crc32c(std::as_bytes(std::span(index).first(index.size() - 1))) != index.back())
    refuse("the crc32c checksum of its index does not match");
}

std::optional<Sharding::Stretch> Sharding::locate(const Shard& shard, const Shape& position) const {
  int64_t number = 0;
  for (size_t d = 0; d < counts_.size(); ++d)
    number = number * counts_[d] + position[d] / chunk_[d] % counts_[d];
  IndexEntry entry{};
  const Room bytes = std::as_writable_bytes(std::span(entry));
  shard.read(index_offset(shard) + number * int64_t{sizeof entry}, bytes);
  if (is_big_endian_) swap_bytes(bytes, Number::uint64);
  if (entry == kAbsentChunk) return {};
  const auto [offset, length] = entry;
  if (const auto size = static_cast<uint64_t>(shard.size); offset > size || length > size - offset)
    refuse("it has {} bytes, and its index puts a chunk of {} at byte {}", size, length, offset);
  return Stretch{static_cast<int64_t>(offset), static_cast<int64_t>(length)};
}

// For a shard that has to be decoded whole: one within another, or one that further codecs wrap.
Undo undo_sharding(const Codec& codec, ChunkForm& form) {
  if (codec.name != kShardingCodec) return {};
  if (!form.is_exact || form.fill.size() != form.type.bytes() ||
      value_count(form.shape) * form.type.bytes() != form.bytes) {
    refuse("anisogrid cannot undo \"{}\" after the codecs that come before it", codec.name);
  }
  const Sharding sharding(codec, form.shape);
  const Decoder decoder(sharding.codecs(), form.type, sharding.chunk(), form.fill);
  form.bytes = sharding.chunk_count() * decoder.most_stored_bytes() + sharding.index_bytes();
  form.is_exact = false;
  return [sharding, decoder, shape = form.shape](Bytes stored, Room room) -> Bytes {
    const Sharding::Shard shard{std::ssize(stored), [&](int64_t offset, Room bytes) {
                                  std::memcpy(bytes.data(), stored.data() + offset, bytes.size());
                                }};
    sharding.verify(shard);
    std::vector<std::byte> values(decoder.chunk_bytes());
    const BlockRange chunks({Shape(shape.size()), shape}, sharding.chunk());
    for (int64_t i = 0; i < chunks.size(); ++i) {
      const Shape origin = chunks.origin(i);
      const std::optional<Sharding::Stretch> found = sharding.locate(shard, origin);
      found ? decoder.decode(stored.subspan(found->offset, found->bytes), values) : decoder.fill(values);
      place_chunk(values, sharding.chunk(), origin, room, shape);
    }
    return room;
  };
}

}  // namespace ag::storage::zarr
