// The blocks of an array whose values follow one another in a file or a stream, the last dimension fastest.
#pragma once

#include "storage/block_source.h"
#include "storage/byte_stream.h"

namespace ag::storage {

struct DenseArray {
  std::string place;
  std::vector<FileStamp> stamps;  // of the files that it depends on, taken before they were first read
  NumberType type;
  Shape shape;
};

// The values start at `offset`. Refuses a file that is too short for them.
std::unique_ptr<const BlockSource> file_blocks(DenseArray array, const std::filesystem::path& file,
                                               int64_t offset, BlockCache& cache);

// For values that can only be read from the first on. `open` gives a stream that stands at that one, and is
// not called until a value is needed. All are then decoded and kept, in the cache if it has room and else in
// a scratch file.
using StreamOpener = std::function<std::unique_ptr<InputStream>()>;
std::unique_ptr<const BlockSource> stream_blocks(DenseArray array, StreamOpener open, BlockCache& cache);

}  // namespace ag::storage
