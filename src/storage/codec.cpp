#include "storage/codec.h"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <utility>

namespace ag::storage {
namespace {

using ByteBuffer = std::vector<std::byte>;

// The shuffle filter stores the first byte of every value, then the second, and so on.
template <bool kToPlanes, size_t kBytes = 16>
void shuffle(size_t value_bytes, Bytes from, std::byte* __restrict to) {
  if (value_bytes == kBytes) {
    const size_t values = from.size() / kBytes;
    for (size_t v = 0; v < values; ++v) {
      for (size_t b = 0; b < kBytes; ++b) {
        to[kToPlanes ? b * values + v : v * kBytes + b] = from[kToPlanes ? v * kBytes + b : b * values + v];
      }
    }
  } else if constexpr (kBytes > 1) {
    shuffle<kToPlanes, kBytes / 2>(value_bytes, from, to);
  }
}

bool undo(Filter filter, size_t value_bytes, Bytes from, std::span<std::byte> to) {
  if (filter == Filter::zstd)
    return ZSTD_decompress(to.data(), to.size(), from.data(), from.size()) == to.size();
  if (filter == Filter::shuffle) {
    if (from.size() == to.size()) shuffle<false>(value_bytes, from, to.data());
    return from.size() == to.size();
  }
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return libdeflate_zlib_decompress(inflater.get(), from.data(), from.size(), to.data(), to.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

// Judged by the entropy of a sample.
bool is_noise(Bytes plane) {
  constexpr size_t kSample = 2048;
  constexpr double kNoisyBits = 7;
  if (plane.size() < kSample) return false;
  std::array<int, 256> counts{};
  const size_t stride = (plane.size() / kSample - 1) | 1U;
  for (size_t i = 0; i < kSample; ++i) ++counts[std::to_integer<size_t>(plane[i * stride])];
  double bits = 0;
  for (const int count : counts) bits -= count > 0 ? count * std::log2(count / double{kSample}) : 0;
  return bits > kNoisyBits * kSample;
}

// A zlib stream. The low bytes of floats are noise, which takes long to compress and gains nothing, so
// leading planes of noise go in as stored blocks.
void deflate(int level, size_t planes, Bytes bytes, ByteBuffer& stream) {
  thread_local std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
      nullptr, libdeflate_free_compressor);
  thread_local int deflater_level = 0;
  if (std::exchange(deflater_level, level) != level) deflater.reset(libdeflate_alloc_compressor(level));
  const auto append = [&](std::initializer_list<size_t> values) {
    for (const size_t value : values) stream.push_back(static_cast<std::byte>(value));
  };
  stream.clear();
  append({0x78, 0x01});

  const size_t plane = bytes.size() / planes;
  size_t noise = 0;
  while (noise + plane < bytes.size() && is_noise(bytes.subspan(noise, plane))) noise += plane;
  constexpr size_t kLongestStored = 0xFFFF;
  for (size_t first = 0; first < noise; first += kLongestStored) {
    const Bytes block = bytes.subspan(first, std::min(kLongestStored, noise - first));
    append({0, block.size(), block.size() >> 8U, ~block.size(), ~block.size() >> 8U});
    stream.insert(stream.end(), block.begin(), block.end());
  }

  const Bytes rest = bytes.subspan(noise);
  const size_t start = stream.size();
  stream.resize(start + libdeflate_deflate_compress_bound(deflater.get(), rest.size()));
  stream.resize(start + libdeflate_deflate_compress(deflater.get(), rest.data(), rest.size(), &stream[start],
                                                    stream.size() - start));
  const size_t sum = libdeflate_adler32(1, bytes.data(), bytes.size());
  append({sum >> 24U, sum >> 16U, sum >> 8U, sum});
}

}  // namespace

std::vector<Filter> Compression::filters(size_t value_bytes) const {
  if (level == 0) return {};
  return value_bytes > 1 ? std::vector{Filter::shuffle, codec} : std::vector{codec};
}

bool decode_chunk(std::span<const Filter> filters, size_t value_bytes, Bytes stored,
                  std::span<std::byte> chunk) {
  if (filters.empty()) return undo(Filter::shuffle, 1, stored, chunk);
  if (filters.size() == 1) return undo(filters.front(), value_bytes, stored, chunk);
  const auto between = std::make_unique_for_overwrite<std::byte[]>(chunk.size());
  return undo(filters.back(), value_bytes, stored, {between.get(), chunk.size()}) &&
         decode_chunk(filters.first(filters.size() - 1), value_bytes, {between.get(), chunk.size()}, chunk);
}

Bytes encode_chunk(const Compression& compression, size_t value_bytes, Bytes chunk) {
  thread_local ByteBuffer planes;
  thread_local ByteBuffer stream;
  if (compression.level == 0) return chunk;
  if (value_bytes > 1) {
    planes.resize(chunk.size());
    shuffle<true>(value_bytes, chunk, planes.data());
    chunk = planes;
  }
  if (compression.codec == Filter::gzip) {
    deflate(compression.level, value_bytes, chunk, stream);
    return stream;
  }
  stream.resize(ZSTD_compressBound(chunk.size()));
  const size_t size =
      ZSTD_compress(stream.data(), stream.size(), chunk.data(), chunk.size(), compression.level);
  if (ZSTD_isError(size) != 0) throw std::runtime_error(ZSTD_getErrorName(size));
  return Bytes(stream).first(size);
}

std::string codec_versions() {
  return std::string("libdeflate " LIBDEFLATE_VERSION_STRING ", zstd ") + ZSTD_versionString();
}

}  // namespace ag::storage
