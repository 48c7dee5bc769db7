// How an array's stored numbers are fetched. A block is the box of them that is read at a time.
#pragma once

#include <span>

#include "storage/block_cache.h"
#include "storage/file_stamp.h"
#include "storage/number_type.h"

namespace ag::storage {

// Stored numbers, aligned and in this machine's byte order. They stay valid while this exists.
struct StridedValues {
  std::shared_ptr<const std::byte> first;
  Shape strides;  // in bytes
};

// Any thread may use it.
class BlockSource {
 public:
  explicit BlockSource(Shape block) : block_(std::move(block)) {}
  virtual ~BlockSource() = default;

  // Blocks of this shape tile the array from its origin.
  const Shape& block() const { return block_; }

  // `part` lies within one block.
  virtual StridedValues values_of(const Region& part) const = 0;

  // Whether reading any value decodes them all, which are then best kept in memory.
  virtual bool is_decoded_whole() const { return false; }

  // Of the files that the values come from, as each was when it was opened. One may be listed twice.
  virtual std::vector<FileStamp> stamps() const = 0;

  // Refuses if a file that holds some of the region has changed since then.
  virtual void require_unchanged(const Region& region) const = 0;

 private:
  Shape block_;
};

// Blocks that are loaded from files, and kept in the cache. A file format derives from this.
class CachedBlocks : public BlockSource {
 public:
  CachedBlocks(const std::string& place, std::span<const FileStamp> stamps, const NumberType& type,
               Shape block, BlockCache& cache);

  StridedValues values_of(const Region& part) const final;

 protected:
  const NumberType& type() const { return type_; }

 private:
  // Fills a whole block, decompressed but in its stored type and byte order. The part of it that lies past
  // the array's edge is never looked at.
  virtual void load(const Shape& origin, std::span<std::byte> values) const = 0;

  NumberType type_;
  Shape strides_;
  BlockCache& cache_;
  std::string cache_key_;
};

// The cache outlives readers, so its key tells the blocks of a file that has changed from the earlier ones.
std::string cache_key_of(const std::string& place, std::span<const FileStamp> stamps);

// The block for an array with such chunks; `chunk` is empty for a contiguous array. Each block costs a
// look-up and a call, so tiny chunks are read several at a time.
Shape block_for(const Shape& shape, Shape chunk, size_t value_bytes);

// Copies strided values, which need not be aligned, to `out` in order. Returns the end of what it wrote.
std::byte* gather(const std::byte* first, std::span<const int64_t> strides, std::span<const int64_t> counts,
                  size_t value_bytes, std::byte* out);

// Copies `counts` values along each dimension, between arrays whose strides are in bytes.
void copy_strided(const std::byte* from, std::span<const int64_t> from_strides, std::byte* to,
                  std::span<const int64_t> to_strides, std::span<const int64_t> counts, Number number);

void swap_bytes(std::span<std::byte> values, Number number);

}  // namespace ag::storage
