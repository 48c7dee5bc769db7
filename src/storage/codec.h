// Compression of chunks, which any thread may do. The bytes are those of the standard filters of the same
// names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ag::storage {

enum class Filter { gzip, shuffle, zstd };

struct Compression {
  std::vector<Filter> filters(size_t value_bytes) const;

  Filter codec = Filter::gzip;
  int level = 1;  // 0 for no compression
};

using Bytes = std::span<const std::byte>;

// Undoes the filters, the last first, and says whether that filled `chunk` exactly.
bool decode_chunk(std::span<const Filter> filters, size_t value_bytes, Bytes stored,
                  std::span<std::byte> chunk);

// The result lasts until this thread's next call.
Bytes encode_chunk(const Compression& compression, size_t value_bytes, Bytes chunk);

// "libdeflate 1.14, zstd 1.5.4"
std::string codec_versions();

}  // namespace ag::storage
