#pragma once

#include "io/block_cache.h"
#include "io/codec.h"
#include "io/packing.h"
#include "io/sources.h"

namespace ag::io {

// Reads any region of a dataset of numbers, block by block through a cache. Any thread may use it.
class ArrayReader {
 public:
  // Refuses a dataset that cannot be read, or is over the limits.
  ArrayReader(Dataset dataset, BlockCache& cache);

  const Dataset& dataset() const { return dataset_; }
  void spare(std::span<const int64_t> numbers) { packing_.spare(numbers); }
  const Sources& sources() const { return *sources_; }
  const NumberType& type() const { return type_; }

  const Packing& packing() const { return packing_; }

  // What is read at a time: a chunk, some small ones, or a stretch of a contiguous dataset.
  const Shape& block() const { return block_; }

  // Unpacks the region into `out`, whose dimensions have these strides. A complex number's halves follow one
  // another. T is float or double; or int64_t, for the bits of 64-bit integers as they are stored. Refuses if
  // a file has changed since it was opened.
  template <class T>
  void read(const Region& region, T* out, const Shape& strides) const;

 private:
  template <class T>
  void read_stored(const Region& region, T* out, const Shape& strides) const;
  bool load_chunk(const Shape& origin, std::span<std::byte> values) const;
  void load_through_library(const Shape& origin, std::span<std::byte> values) const;

  Dataset dataset_;
  BlockCache& cache_;
  NumberType type_;
  Packing packing_;
  std::shared_ptr<const Sources> sources_;
  std::string cache_key_;
  Shape block_;
  bool is_virtual_;
  std::optional<std::vector<Filter>> own_filters_;  // if blocks are chunks that decode_chunk can undo
};

}  // namespace ag::io
