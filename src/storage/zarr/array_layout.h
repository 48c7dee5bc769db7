// An array's metadata, in one form for both versions of Zarr.
#pragma once

#include "storage/zarr/data_type.h"
#include "storage/zarr/store.h"

namespace ag::storage::zarr {

// The attribute in which xarray names the dimensions of a version 2 array.
inline constexpr const char* kDimensionsAttribute = "_ARRAY_DIMENSIONS";

struct Codec {
  std::string name;  // without the "numcodecs." that version 3 puts before those of version 2
  Json settings;
};

// How a chunk's file is named after its place in the grid of chunks.
struct ChunkKeys {
  std::string key_of(const Shape& index) const;

  bool has_prefix = false;  // "c"
  std::string separator;    // empty if the metadata does not say, which means a dot
};

struct ArrayLayout {
  // Refuses, without naming the array, metadata that contradicts itself or that needs an extension.
  explicit ArrayLayout(const Node& array);

  Shape shape;
  Shape chunk;  // what one file holds, so a whole shard if there are those
  DataType type;
  Json fill;
  std::vector<Codec> codecs;  // in the order in which they encode
  ChunkKeys keys;
  std::vector<std::string> dimensions;  // a name for each, which may be empty; or none at all
};

// From a list of version 3.
std::vector<Codec> codecs_in(const Json& object, std::string_view key);

}  // namespace ag::storage::zarr
