#include "storage/zarr/blosc_frame.h"

#include <blosc.h>

namespace ag::storage::zarr {

// A frame of one block holds just what encode_chunk() makes. That is several times as fast as Blosc's own
// deflate, which is zlib's. The layout is in README_CHUNK_FORMAT.rst of c-blosc.
std::vector<std::byte> blosc_frame(const Compression& compression, size_t value_bytes, Bytes values) {
  constexpr unsigned kUnsplitBlocks = 0x10;
  constexpr size_t kBlockStart = BLOSC_MIN_HEADER_LENGTH + sizeof(uint32_t);
  constexpr size_t kStreamStart = kBlockStart + sizeof(uint32_t);
  if (values.size() > static_cast<size_t>(BLOSC_MAX_BLOCKSIZE))
    refuse("a tile is too large to be a chunk of a Zarr store; pass a smaller `tile`");
  const Bytes stream = encode_chunk(compression, value_bytes, values);
  const bool shrinks = kStreamStart + stream.size() < values.size();
  const unsigned format = compression.codec == Filter::zstd ? BLOSC_ZSTD_FORMAT : BLOSC_ZLIB_FORMAT;
  const unsigned flags = format << 5U | kUnsplitBlocks | (value_bytes > 1 ? BLOSC_DOSHUFFLE : 0U) |
                         (shrinks ? 0U : BLOSC_MEMCPYED);
  const size_t length = shrinks ? kStreamStart + stream.size() : BLOSC_MIN_HEADER_LENGTH + values.size();

  std::vector<std::byte> frame;
  frame.reserve(length);
  const auto append = [&](size_t bytes_each, std::initializer_list<size_t> numbers) {
    for (const size_t number : numbers) {
      for (size_t i = 0; i < bytes_each; ++i) frame.push_back(static_cast<std::byte>(number >> 8 * i));
    }
  };
  static_assert(BLOSC_ZSTD_VERSION_FORMAT == BLOSC_ZLIB_VERSION_FORMAT);
  append(1, {BLOSC_VERSION_FORMAT, BLOSC_ZLIB_VERSION_FORMAT, flags, value_bytes});
  append(sizeof(uint32_t), {values.size(), values.size(), length});
  if (shrinks) append(sizeof(uint32_t), {kBlockStart, stream.size()});
  const Bytes rest = shrinks ? stream : values;
  frame.insert(frame.end(), rest.begin(), rest.end());
  return frame;
}

Json blosc_codec(const Compression& compression, size_t value_bytes, int version) {
  constexpr int kHighestLevel = 9;
  Json settings{{"cname", compression.codec == Filter::zstd ? "zstd" : "zlib"},
                {"clevel", std::min(compression.level, kHighestLevel)},
                {"blocksize", 0}};
  if (version == 2) {
    settings.update(Json{{"id", "blosc"}, {"shuffle", value_bytes > 1 ? BLOSC_SHUFFLE : BLOSC_NOSHUFFLE}});
    return settings;
  }
  settings.update(Json{{"typesize", value_bytes}, {"shuffle", value_bytes > 1 ? "shuffle" : "noshuffle"}});
  return {{"name", "blosc"}, {"configuration", settings}};
}

}  // namespace ag::storage::zarr
