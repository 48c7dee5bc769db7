#include "storage/dense_blocks.h"

#include "base/error.h"

namespace ag::storage {
namespace {

int64_t bytes_of(const DenseArray& array) {
  return value_count(array.shape) * static_cast<int64_t>(array.type.bytes());
}

int64_t offset_of(const Shape& position, const Shape& strides) {
  return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
}

// From the region's first value to the end of its last.
size_t span_of(const Region& region, const Shape& strides, size_t value_bytes) {
  return offset_of(region.count, strides) - std::reduce(strides.begin(), strides.end()) + value_bytes;
}

void require_all_unchanged(const DenseArray& array) {
  for (const FileStamp& stamp : array.stamps) stamp.require_unchanged();
}

class FileBlocks final : public CachedBlocks {
 public:
  FileBlocks(DenseArray array, const std::filesystem::path& file, int64_t offset, BlockCache& cache)
      : CachedBlocks(array.place, array.stamps, array.type, block_for(array.shape, {}, array.type.bytes()),
                     cache),
        array_(std::move(array)),
        file_(file),
        offset_(offset) {
    const int64_t size = FileStamp(file).size();
    if (offset < 0 || size - offset < bytes_of(array_)) {
      refuse("{}: it is truncated: {} of {} take {} bytes from byte {} on, and it has {} in all",
             file.string(), describe(array_.shape), describe(type()), bytes_of(array_), offset, size);
    }
  }

  std::vector<FileStamp> stamps() const override { return array_.stamps; }
  void require_unchanged(const Region& /*region*/) const override { require_all_unchanged(array_); }

 private:
  // A block is a stretch of the file, which is shorter at the array's edge.
  void load(const Shape& origin, std::span<std::byte> values) const override {
    const Shape strides = dense_strides(array_.shape, static_cast<int64_t>(type().bytes()));
    const Region part = BlockRange({Shape(origin.size()), array_.shape}, block()).part(origin);
    file_.read(offset_ + offset_of(origin, strides), values.first(span_of(part, strides, type().bytes())));
  }

  DenseArray array_;
  OpenFile file_;
  int64_t offset_;
};

class StreamBlocks final : public BlockSource {
 public:
  StreamBlocks(DenseArray array, StreamOpener open, BlockCache& cache)
      : BlockSource(block_for(array.shape, {}, array.type.bytes())),
        array_(std::move(array)),
        open_(std::move(open)),
        cache_(cache),
        key_(cache_key_of(array_.place, array_.stamps)),
        strides_(dense_strides(array_.shape, static_cast<int64_t>(array_.type.bytes()))) {}

  bool is_decoded_whole() const override { return true; }
  std::vector<FileStamp> stamps() const override { return array_.stamps; }
  void require_unchanged(const Region& /*region*/) const override { require_all_unchanged(array_); }

  StridedValues values_of(const Region& part) const override {
    const int64_t offset = offset_of(part.start, strides_);
    const DecodedStream decoded = find_or_decode();
    if (decoded.values) return {{decoded.values, decoded.values.get() + offset}, strides_};
    const size_t bytes = span_of(part, strides_, array_.type.bytes());
    const std::shared_ptr<std::byte[]> values = std::make_unique_for_overwrite<std::byte[]>(bytes);
    decoded.scratch->read(decoded.offset + offset, {values.get(), bytes});
    return {{values, values.get()}, strides_};
  }

 private:
  DecodedStream find_or_decode() const {
    const std::scoped_lock lock(mutex_);
    if (own_) return *own_;
    const size_t bytes = bytes_of(array_);
    if (cache_.reads_files_once()) {
      // The values last as long as the file is open, and no longer.
      const std::shared_ptr<std::byte> values = cache_.borrow(bytes);
      if (!values) return *(own_ = decode_to(new_scratch_file()));
      decode_into({values.get(), bytes});
      return *(own_ = {values});
    }
    // A few passes over a large data set should not fill the disk. A stream that the cache keeps dropping is
    // being read a patch at a time, though, and must not be decoded for each.
    constexpr int kMostTimesCached = 3;
    const std::shared_ptr<StreamRecord> record = cache_.record_of(key_);
    const std::scoped_lock deciding(record->mutex);
    if (!record->in_scratch && bytes <= cache_.capacity() / 2 &&
        (record->times_cached < kMostTimesCached || cache_.has(key_, {}))) {
      return {cache_.get(key_, {}, bytes, [&](std::byte* fresh) {
        decode_into({fresh, bytes});
        ++record->times_cached;
      })};
    }
    if (!record->in_scratch) record->in_scratch = decode_to(cache_.scratch());
    return *(own_ = record->in_scratch);
  }

  void read_next(InputStream& stream, std::span<std::byte> values) const {
    stream.read(values);
    if (array_.type.swapped) swap_bytes(values, array_.type.number);
  }

  void decode_into(std::span<std::byte> values) const {
    const std::unique_ptr<InputStream> stream = open_();
    read_next(*stream, values);
    stream->finish();
  }

  DecodedStream decode_to(const std::shared_ptr<OpenFile>& scratch) const {
    constexpr int64_t kPieceBytes = 1 << 20;
    const int64_t bytes = bytes_of(array_);
    const int64_t offset = scratch->allocate(bytes);
    const std::unique_ptr<InputStream> stream = open_();
    std::vector<std::byte> piece;
    for (int64_t done = 0; done < bytes; done += kPieceBytes) {
      piece.resize(std::min(kPieceBytes, bytes - done));
      read_next(*stream, piece);
      scratch->write(offset + done, piece);
    }
    stream->finish();
    return {nullptr, scratch, offset};
  }

  DenseArray array_;
  StreamOpener open_;
  BlockCache& cache_;
  std::string key_;
  Shape strides_;
  mutable std::mutex mutex_;
  mutable std::optional<DecodedStream> own_;
};

}  // namespace

std::unique_ptr<const BlockSource> file_blocks(DenseArray array, const std::filesystem::path& file,
                                               int64_t offset, BlockCache& cache) {
  return std::make_unique<FileBlocks>(std::move(array), file, offset, cache);
}

std::unique_ptr<const BlockSource> stream_blocks(DenseArray array, StreamOpener open, BlockCache& cache) {
  return std::make_unique<StreamBlocks>(std::move(array), std::move(open), cache);
}

}  // namespace ag::storage
