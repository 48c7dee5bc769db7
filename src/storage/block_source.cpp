#include "storage/block_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "storage/digest.h"

namespace ag::storage {

std::string cache_key_of(const std::string& place, std::span<const FileStamp> stamps) {
  uint64_t digest = 0;
  for (const FileStamp& stamp : stamps) {
    const std::string version = stamp.version();
    digest = add_to_digest(digest, std::as_bytes(std::span(version)));
  }
  return fmt::format("{} {:x}", place, digest);
}

CachedBlocks::CachedBlocks(const std::string& place, std::span<const FileStamp> stamps,
                           const NumberType& type, Shape block, BlockCache& cache)
    : BlockSource(std::move(block)),
      type_(type),
      strides_(dense_strides(this->block(), static_cast<int64_t>(type.bytes()))),
      cache_(cache),
      cache_key_(cache_key_of(place, stamps)) {}

StridedValues CachedBlocks::values_of(const Region& part) const {
  Shape origin = part.start;
  int64_t offset = 0;
  for (size_t d = 0; d < origin.size(); ++d) {
    const int64_t within = origin[d] % block()[d];
    origin[d] -= within;
    offset += within * strides_[d];
  }
  const size_t bytes = value_count(block()) * type_.bytes();
  const BlockCache::Values values = cache_.get(cache_key_, origin, bytes, [&](std::byte* fresh) {
    load(origin, {fresh, bytes});
    if (type_.swapped) swap_bytes({fresh, bytes}, type_.number);
  });
  return {{values, values.get() + offset}, strides_};
}

Shape block_for(const Shape& shape, Shape chunk, size_t value_bytes) {
  constexpr size_t kTinyBytes = 2 << 10;
  constexpr size_t kJoinedBytes = 128 << 10;
  chunk.resize(shape.size(), 1);
  if (value_count(chunk) * value_bytes > kTinyBytes) return chunk;
  for (size_t d = shape.size(); d-- > 0;) {
    const auto room = static_cast<int64_t>(kJoinedBytes / (value_count(chunk) * value_bytes));
    chunk[d] *= std::min(room, (shape[d] - 1) / chunk[d] + 1);
  }
  return chunk;
}

std::byte* gather(const std::byte* first, std::span<const int64_t> strides, std::span<const int64_t> counts,
                  size_t value_bytes, std::byte* out) {
  if (counts.empty()) return std::copy_n(first, value_bytes, out);
  if (counts.size() == 1 && strides[0] == static_cast<int64_t>(value_bytes))
    return std::copy_n(first, counts[0] * strides[0], out);
  for (int64_t i = 0; i < counts[0]; ++i)
    out = gather(first + i * strides[0], strides.subspan(1), counts.subspan(1), value_bytes, out);
  return out;
}

void copy_strided(const std::byte* from, std::span<const int64_t> from_strides, std::byte* to,
                  std::span<const int64_t> to_strides, std::span<const int64_t> counts, Number number) {
  const int64_t count = counts[0];
  const int64_t from_step = from_strides[0];
  const int64_t to_step = to_strides[0];
  for (int64_t i = 0; counts.size() > 1 && i < count; ++i) {
    copy_strided(from + i * from_step, from_strides.subspan(1), to + i * to_step, to_strides.subspan(1),
                 counts.subspan(1), number);
  }
  if (counts.size() > 1) return;
  with_type(number, [&](auto value) {
    if (from_step == sizeof value && to_step == sizeof value) {
      std::memcpy(to, from, count * sizeof value);
    } else {
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, sizeof value);
    }
  });
}

void swap_bytes(std::span<std::byte> values, Number number) {
  with_type(number, [&](auto value) {
    for (size_t i = 0; i < values.size(); i += sizeof value)
      std::reverse(&values[i], &values[i] + sizeof value);
  });
}

}  // namespace ag::storage
