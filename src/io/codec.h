// Compression that runs outside the HDF5 library's lock, and so on every core. The bytes are those that the
// library's own filters read and write.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ag::io {

// With HDF5's numbers for them.
enum class Filter { gzip = 1, shuffle = 2, zstd = 32015 };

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

// Digests tell whether data has changed by accident; they are no proof against forgery.
uint64_t add_to_digest(uint64_t digest, Bytes bytes);

}  // namespace ag::io
