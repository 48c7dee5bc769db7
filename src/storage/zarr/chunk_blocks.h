#pragma once

#include "storage/block_source.h"
#include "storage/zarr/array_layout.h"

namespace ag::storage::zarr {

// Reads an array's chunks through the cache, and from a shard only those that are needed. `stamps` are of its
// metadata. Refuses a codec that it lacks, and files that are not named as the metadata says.
std::unique_ptr<const BlockSource> chunk_blocks(const std::string& place, const fs::path& folder,
                                                const ArrayLayout& layout, std::vector<FileStamp> stamps,
                                                BlockCache& cache);

// "chunks of 8x32x32 in shards of 16x64x64, zstd; 3 of its 25 files are absent, and read as 0"
std::string describe_chunks(const fs::path& folder, const ArrayLayout& layout);

}  // namespace ag::storage::zarr
