#pragma once

#include "storage/array_source.h"

namespace ag::storage {

// Reads any region of an array as the values that its stored numbers stand for. Any thread may use it.
class ArrayReader {
 public:
  // Refuses an array that cannot be read, or is over the limits.
  ArrayReader(std::shared_ptr<const ArraySource> source, BlockCache& cache);

  const ArraySource& source() const { return *source_; }
  const std::shared_ptr<const ArraySource>& shared_source() const { return source_; }
  const NumberType& type() const { return type_; }
  const Packing& packing() const { return packing_; }
  void keep_as_values(std::span<const int64_t> numbers) { packing_.keep_as_values(numbers); }

  // What is read at a time: a chunk, some small ones, or a stretch of a contiguous array.
  const Shape& block() const { return blocks_->block(); }
  bool is_decoded_whole() const { return blocks_->is_decoded_whole(); }
  std::vector<FileStamp> stamps() const { return blocks_->stamps(); }

  // Unpacks the region into `out`, whose dimensions have these strides. A complex number's halves follow one
  // another. T is float or double; or int64_t, for the bits of 64-bit integers as they are stored. Refuses if
  // a file has changed since it was opened.
  template <class T>
  void read(const Region& region, T* out, const Shape& strides) const;

  // All numbers of a 1-D array, as they are before unpacking.
  std::vector<std::byte> read_stored_numbers() const;

 private:
  template <class T>
  void unpack_blocks(const Region& region, T* out, const Shape& strides) const;

  std::shared_ptr<const ArraySource> source_;
  NumberType type_;
  Packing packing_;
  std::shared_ptr<const BlockSource> blocks_;
};

}  // namespace ag::storage
