// How new chunks are compressed. Blosc is the one codec with a shuffle that all readers of both versions
// have.
#pragma once

#include "storage/codec.h"
#include "storage/zarr/json.h"

namespace ag::storage::zarr {

// The level must not be 0.
std::vector<std::byte> blosc_frame(const Compression& compression, size_t value_bytes, Bytes values);

// The entry in the metadata of that version of Zarr.
Json blosc_codec(const Compression& compression, size_t value_bytes, int version);

}  // namespace ag::storage::zarr
