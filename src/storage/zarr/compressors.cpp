// The codecs that work on bytes, whatever those stand for: compressors and checksums.
#include <blosc.h>
#include <bzlib.h>
#include <isa-l/crc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <zstd.h>

#include <cstring>

#include "storage/zarr/decoder.h"

namespace ag::storage::zarr {
namespace {

uint32_t word_at(Bytes bytes, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

void require_room(size_t bytes, Room room) {
  if (bytes > room.size())
    refuse("it gives {} bytes, and the array's metadata calls for {}", bytes, room.size());
}

// Each returns how many bytes it wrote, or nothing if the library found the stream damaged.
using Written = std::optional<size_t>;

Written from_blosc(Bytes stream, Room room) {
  constexpr size_t kLengthAt = 12;
  if (stream.size() < BLOSC_MIN_HEADER_LENGTH) return {};
  if (const size_t length = word_at(stream, kLengthAt); length > stream.size())
    refuse("it has {} of the {} bytes that its blosc header states", stream.size(), length);
  size_t bytes = 0;
  if (blosc_cbuffer_validate(stream.data(), word_at(stream, kLengthAt), &bytes) != 0) return {};
  require_room(bytes, room);
  const int written = blosc_decompress_ctx(stream.data(), room.data(), room.size(), 1);
  return written < 0 ? Written() : written;
}

Written from_zstd(Bytes stream, Room room) {
  const size_t written = ZSTD_decompress(room.data(), room.size(), stream.data(), stream.size());
  if (ZSTD_isError(written) != 0) refuse("zstd cannot decompress it ({})", ZSTD_getErrorName(written));
  return written;
}

// A gzip stream may be several, one after another.
template <auto kInflate>
Written from_deflate(Bytes stream, Room room) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  size_t total = 0;
  while (!stream.empty() && total < room.size()) {
    size_t read = 0;
    size_t written = 0;
    const libdeflate_result result = kInflate(inflater.get(), stream.data(), stream.size(), &room[total],
                                              room.size() - total, &read, &written);
    if (result != LIBDEFLATE_SUCCESS) return {};
    stream = stream.subspan(read);
    total += written;
  }
  return total;
}

// numcodecs puts the length of the result before an LZ4 block.
Written from_lz4(Bytes stream, Room room) {
  if (stream.size() < sizeof(uint32_t)) return {};
  require_room(word_at(stream, 0), room);
  stream = stream.subspan(sizeof(uint32_t));
  const int written =
      LZ4_decompress_safe(reinterpret_cast<const char*>(stream.data()), reinterpret_cast<char*>(room.data()),
                          static_cast<int>(stream.size()), static_cast<int>(room.size()));
  return written < 0 ? Written() : written;
}

Written from_bzip2(Bytes stream, Room room) {
  auto written = static_cast<unsigned>(room.size());
  const int result = BZ2_bzBuffToBuffDecompress(
      reinterpret_cast<char*>(room.data()), &written,
      const_cast<char*>(reinterpret_cast<const char*>(stream.data())), stream.size(), 0, 0);
  return result == BZ_OK ? written : Written();
}

Written from_lzma(Bytes stream, Room room) {
  lzma_stream state{};
  if (lzma_auto_decoder(&state, UINT64_MAX, 0) != LZMA_OK) throw std::bad_alloc();
  state.next_in = reinterpret_cast<const uint8_t*>(stream.data());
  state.avail_in = stream.size();
  state.next_out = reinterpret_cast<uint8_t*>(room.data());
  state.avail_out = room.size();
  const bool is_whole = lzma_code(&state, LZMA_FINISH) == LZMA_STREAM_END;
  lzma_end(&state);
  return is_whole ? room.size() - state.avail_out : Written();
}

uint32_t crc32_of(Bytes bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }
uint32_t adler32_of(Bytes bytes) { return libdeflate_adler32(1, bytes.data(), bytes.size()); }

}  // namespace

uint32_t crc32c(Bytes bytes) {
  return ~crc32_iscsi(const_cast<unsigned char*>(reinterpret_cast<const unsigned char*>(bytes.data())),
                      static_cast<int>(bytes.size()), ~0U);
}

Undo undo_compressor(const Codec& codec, ChunkForm& form) {
  static const std::map<std::string, Written (*)(Bytes, Room)> compressors{
      {"blosc", from_blosc},
      {"zstd", from_zstd},
      {"gzip", from_deflate<libdeflate_gzip_decompress_ex>},
      {"zlib", from_deflate<libdeflate_zlib_decompress_ex>},
      {"lz4", from_lz4},
      {"bz2", from_bzip2},
      {"lzma", from_lzma}};
  const auto found = compressors.find(codec.name);
  if (found == compressors.end()) return {};
  constexpr int kRawLzma = 3;
  if (codec.name == "lzma" && member(codec.settings, "format") == kRawLzma)
    refuse("it needs the codec \"lzma\" in its raw format, which anisogrid lacks; save it with another");
  // No compressor makes noise grow by more than this.
  form.bytes += form.bytes / 4 + 4096;
  form.is_exact = false;
  return [found](Bytes stream, Room room) -> Bytes {
    const Written written = found->second(stream, room);
    if (!written)
      refuse("{} cannot decompress it to the size that the array's metadata calls for", found->first);
    return room.first(*written);
  };
}

Undo undo_checksum(const Codec& codec, ChunkForm& form) {
  static const std::map<std::string, uint32_t (*)(Bytes)> sums{
      {"crc32c", crc32c}, {"crc32", crc32_of}, {"adler32", adler32_of}};
  const auto found = sums.find(codec.name);
  if (found == sums.end()) return {};
  const Json& location = member(codec.settings, "location");
  const bool comes_first = location.is_null() ? codec.name != "crc32c" : location == "start";
  form.bytes += sizeof(uint32_t);
  return [found, comes_first](Bytes summed, Room /*room*/) {
    if (summed.size() < sizeof(uint32_t)) refuse("it is too short to have its {} checksum", found->first);
    const Bytes rest = summed.subspan(comes_first ? sizeof(uint32_t) : 0, summed.size() - sizeof(uint32_t));
    if (found->second(rest) != word_at(summed, comes_first ? 0 : rest.size()))
      refuse("its {} checksum does not match", found->first);
    return rest;
  };
}

}  // namespace ag::storage::zarr
