#include "storage/zarr/chunk_blocks.h"

#include <sys/stat.h>

#include <unordered_map>

#include "storage/open_file.h"
#include "storage/zarr/shard.h"

namespace ag::storage::zarr {
namespace {

// "c/0/0" for "c/12/3"
std::string with_zeros(const std::string& key) {
  std::string form;
  for (const char letter : key) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !form.ends_with('0')) form += is_digit ? '0' : letter;
  }
  return form;
}

// The keys of the first few chunks in the folder.
void sample_keys(const fs::path& folder, const std::string& prefix, std::vector<std::string>& keys) {
  constexpr size_t kEnough = 4;
  constexpr size_t kLongestKey = 256;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (keys.size() >= kEnough) return;
    if (!is_named_as_chunk(name)) continue;
    std::error_code ignored;
    if (!entry.is_directory(ignored) || prefix.size() > kLongestKey) {
      keys.push_back(prefix + name);
    } else {
      sample_keys(entry.path(), prefix + name + "/", keys);
    }
  }
}

// Under the wrong names every chunk would seem absent, and the array would read as its fill value. Before
// version 2 had a field for the separator, nested chunks went unannounced, as in OME-Zarr 0.2.
ChunkKeys keys_in_use(const fs::path& folder, const ArrayLayout& layout) {
  std::vector<std::string> found;
  sample_keys(folder, "", found);
  const Shape first(layout.shape.size());
  const auto are_in_use = [&](const ChunkKeys& keys) {
    return std::ranges::count(found, keys.key_of(first), with_zeros) > 0;
  };
  if (found.empty() || are_in_use(layout.keys)) return layout.keys;
  if (ChunkKeys nested{.separator = "/"}; layout.keys.separator.empty() && are_in_use(nested)) return nested;
  refuse(R"(by its metadata, its chunks have names like "{}", but one of them is "{}")",
         layout.keys.key_of(first), found.front());
}

// Chunks can be read one by one only from a shard that no other codec wraps.
std::optional<Sharding> open_sharding(const ArrayLayout& layout) {
  if (layout.codecs.size() != 1 || layout.codecs.front().name != kShardingCodec) return {};
  return Sharding(layout.codecs.front(), layout.chunk);
}

NumberType native_type(const ArrayLayout& layout) {
  NumberType type = layout.type.number.value();
  type.swapped = false;
  return type;
}

// The files of an array. Any thread may use it.
class ChunkFiles {
 public:
  ChunkFiles(std::string place, fs::path folder, const ArrayLayout& layout)
      : place_(std::move(place)),
        folder_(std::move(folder)),
        shape_(layout.shape),
        file_shape_(layout.chunk),
        keys_(keys_in_use(folder_, layout)),
        sharding_(open_sharding(layout)),
        decoder_(sharding_ ? sharding_->codecs() : layout.codecs, native_type(layout), chunk(),
                 fill_bytes(layout.fill, native_type(layout))) {}

  const Shape& shape() const { return shape_; }
  const Shape& chunk() const { return sharding_ ? sharding_->chunk() : file_shape_; }
  size_t chunk_bytes() const { return decoder_.chunk_bytes(); }

  void load(const Shape& origin, Room values) const {
    Shape index = origin;
    int64_t number = 0;
    for (size_t d = 0; d < index.size(); ++d) number = number * shape_[d] + (index[d] /= file_shape_[d]);
    const std::string key = keys_.key_of(index);
    const fs::path path = folder_ / key;
    const State state = state_of(path);
    const std::optional<State> earlier = earlier_state(number);
    if (earlier && *earlier != state) refuse("{}: its file {} changed while it was being read", place_, key);
    if (state.size < 0 && !is_there(path)) {
      decoder_.fill(values);
    } else {
      const OpenFile file(path);
      const std::string error = input_error_of([&] { decode(file, state.size, !earlier, origin, values); });
      if (!error.empty())
        refuse("{}: its {} {} is truncated or damaged: {}", place_, sharding_ ? "shard" : "chunk", key,
               error);
    }
    const std::scoped_lock lock(mutex_);
    states_.try_emplace(number, state);
  }

 private:
  struct State {
    bool operator==(const State&) const = default;

    int64_t size = -1;
    int64_t seconds = 0;  // of the last write
    int64_t nanoseconds = 0;
  };

  static State state_of(const fs::path& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return {};
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  std::optional<State> earlier_state(int64_t number) const {
    const std::scoped_lock lock(mutex_);
    const auto found = states_.find(number);
    return found == states_.end() ? std::nullopt : std::optional(found->second);
  }

  void decode(const OpenFile& file, int64_t size, bool is_new, const Shape& origin, Room values) const {
    std::optional<Sharding::Stretch> stretch = Sharding::Stretch{0, size};
    if (sharding_) {
      const Sharding::Shard shard{size, [&](int64_t offset, Room bytes) { file.read(offset, bytes); }};
      if (is_new) sharding_->verify(shard);
      stretch = sharding_->locate(shard, origin);
    }
    if (!stretch) return decoder_.fill(values);
    const auto bytes = static_cast<size_t>(stretch->bytes);
    if (bytes > decoder_.most_stored_bytes())
      refuse("it has {} bytes, too many for a chunk of {}", bytes, describe(chunk()));
    const auto stored = std::make_unique_for_overwrite<std::byte[]>(bytes);
    file.read(stretch->offset, {stored.get(), bytes});
    decoder_.decode({stored.get(), bytes}, values);
  }

  std::string place_;
  fs::path folder_;
  Shape shape_;
  Shape file_shape_;
  ChunkKeys keys_;
  std::optional<Sharding> sharding_;
  Decoder decoder_;

  // An array may have millions of files, too many to stamp when it is opened. So each is noted when it is
  // first read, and must be the same whenever it is read again.
  mutable std::mutex mutex_;
  mutable std::unordered_map<int64_t, State> states_;
};

class ChunkBlocks final : public CachedBlocks {
 public:
  ChunkBlocks(const std::string& place, std::vector<FileStamp> stamps, const NumberType& type,
              std::unique_ptr<const ChunkFiles> files, BlockCache& cache)
      : CachedBlocks(place, stamps, type, block_for(files->shape(), files->chunk(), type.bytes()), cache),
        stamps_(std::move(stamps)),
        files_(std::move(files)) {}

  std::vector<FileStamp> stamps() const override { return stamps_; }

  void require_unchanged(const Region& /*region*/) const override {
    for (const FileStamp& stamp : stamps_) stamp.require_unchanged();
  }

 private:
  void load(const Shape& origin, Room values) const override {
    const Shape& chunk = files_->chunk();
    if (block() == chunk) return files_->load(origin, values);
    std::vector<std::byte> one(files_->chunk_bytes());
    const BlockRange chunks(BlockRange({Shape(origin.size()), files_->shape()}, block()).part(origin), chunk);
    for (int64_t i = 0; i < chunks.size(); ++i) {
      Shape corner = chunks.origin(i);
      files_->load(corner, one);
      std::ranges::transform(corner, origin, corner.begin(), std::minus());
      place_chunk(one, chunk, corner, values, block());
    }
  }

  std::vector<FileStamp> stamps_;
  std::unique_ptr<const ChunkFiles> files_;
};

// Zarr cannot tell a chunk that was never written from one that a copy lost, but its user may.
std::string describe_absent_files(const fs::path& folder, const ArrayLayout& layout) {
  constexpr int64_t kMostCounted = 100'000;
  int64_t all = 1;
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] == 0) return {};
    const int64_t along = (layout.shape[d] - 1) / layout.chunk[d] + 1;
    if (along > kMostCounted / all) return {};
    all *= along;
  }
  const ChunkKeys keys = keys_in_use(folder, layout);
  const BlockRange files({Shape(layout.shape.size()), layout.shape}, layout.chunk);
  int64_t absent = 0;
  for (int64_t i = 0; i < all; ++i) {
    Shape index = files.origin(i);
    std::ranges::transform(index, layout.chunk, index.begin(), std::divides());
    if (!is_there(folder / keys.key_of(index))) ++absent;
  }
  if (absent == 0) return {};
  return fmt::format("; {} of {} files absent, and read as {}", absent, all,
                     layout.fill.is_null()     ? "0"
                     : layout.fill.is_string() ? as_text(layout.fill)
                                               : excerpt(layout.fill));
}

}  // namespace

std::unique_ptr<const BlockSource> chunk_blocks(const std::string& place, const fs::path& folder,
                                                const ArrayLayout& layout, std::vector<FileStamp> stamps,
                                                BlockCache& cache) {
  auto files = at_place(place, [&] { return std::make_unique<const ChunkFiles>(place, folder, layout); });
  return std::make_unique<ChunkBlocks>(place, std::move(stamps), native_type(layout), std::move(files),
                                       cache);
}

std::string describe_chunks(const fs::path& folder, const ArrayLayout& layout) {
  const std::optional<Sharding> sharding = open_sharding(layout);
  std::string text = "chunks of " + (sharding ? describe(sharding->chunk()) + " in shards of " : "") +
                     describe(layout.chunk);
  for (const Codec& codec : sharding ? sharding->codecs() : layout.codecs) {
    if (codec.name != "bytes") text += ", " + codec.name;
  }
  return text + describe_absent_files(folder, layout);
}

}  // namespace ag::storage::zarr
