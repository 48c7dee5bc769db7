#include "io/array_reader.h"

#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "base/parallel.h"
#include "io/filters.h"
#include "io/handle.h"

namespace ag::io {
namespace {

NumberType type_within_limits(const Dataset& dataset) {
  const std::optional<NumberType> type = dataset.number_type();
  if (!type) refuse("{}: it does not hold plain numbers", dataset.place());
  int64_t values = 1;
  for (const int64_t length : dataset.shape()) {
    if (length == 0) refuse("{}: it is empty ({})", dataset.place(), describe(dataset.shape()));
    if (length < 0 || length > kLongestAxis || length > kMostVoxels / values) {
      refuse("{}: it is {}, and the limits are {} along an axis and {} in all", dataset.place(),
             describe(dataset.shape()), kLongestAxis, kMostVoxels);
    }
    values *= length;
  }
  return *type;
}

// Each block costs a look-up and a call, so tiny chunks are read several at a time.
Shape block_of(const Shape& shape, Shape chunk, size_t value_bytes) {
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

std::optional<std::vector<Filter>> own_filters_of(const Dataset& dataset) {
  const LibraryLock lock;
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  unsigned options = 0;
  if (H5Pget_chunk_opts(*properties, &options) < 0 || options != 0) return {};
  std::vector<Filter> filters;
  for (const H5Z_filter_t id : filters_of(*properties)) filters.push_back(static_cast<Filter>(id));
  const auto rest = std::span(filters).subspan(!filters.empty() && filters[0] == Filter::shuffle ? 1 : 0);
  const bool known =
      rest.empty() || (rest.size() == 1 && (rest[0] == Filter::gzip || rest[0] == Filter::zstd));
  return known ? std::optional(filters) : std::nullopt;
}

// The cache outlives readers, so its key tells the blocks of a file that has changed from the earlier ones.
std::string cache_key_of(const Dataset& dataset, const Sources& sources) {
  uint64_t digest = 0;
  for (const FileStamp& stamp : sources.stamps()) {
    const std::string version = stamp.version();
    digest = add_to_digest(digest, std::as_bytes(std::span(version)));
  }
  return fmt::format("{} {:x}", dataset.place(), digest);
}

void swap_bytes(std::span<std::byte> values, Number number) {
  with_type(number, [&](auto value) {
    for (size_t i = 0; i < values.size(); i += sizeof value)
      std::reverse(&values[i], &values[i] + sizeof value);
  });
}

// A copy between two strided arrays, with dimensions merged wherever both allow, so that rows are long.
class StridedCopy {
 public:
  void add_dimension(int64_t count, int64_t from_stride, int64_t to_stride) {
    if (count == 1) return;
    if (!steps_.empty() && steps_.back().from == count * from_stride &&
        steps_.back().to == count * to_stride) {
      count *= steps_.back().count;
      steps_.pop_back();
    }
    steps_.push_back({count, from_stride, to_stride});
  }

  template <class T>
  void unpack(const std::byte* values, int64_t first, const Packing& packing, T* to) const {
    with_type(packing.number, [&]<class Stored>(Stored /*kind*/) {
      const Stored* from = reinterpret_cast<const Stored*>(values) + first;
      if (packing.is_plain()) return run(from, to, [](Stored value) { return static_cast<T>(value); });
      Unpacker<Stored>(packing).apply([&](const auto& unpack) {
        run(from, to, [unpack](Stored value) { return static_cast<T>(unpack(value)); });
      });
    });
  }

  void unpack(const std::byte* values, int64_t first, const Packing& /*packing*/, int64_t* to) const {
    run(reinterpret_cast<const int64_t*>(values) + first, to, std::identity());
  }

  // The strides to copy from must all be 0.
  template <class T>
  void fill(T value, T* to) const {
    run(&value, to, std::identity());
  }

 private:
  template <class Stored, class T, class Convert>
  void run(const Stored* from, T* to, const Convert& convert, size_t dimension = 0) const {
    const auto [count, from_step, to_step] = steps_.empty() ? Step{1, 1, 1} : steps_[dimension];
    if (dimension + 1 < steps_.size()) {
      for (int64_t i = 0; i < count; ++i) run(from + i * from_step, to + i * to_step, convert, dimension + 1);
    } else if (from_step == 1 && to_step == 1) {
      std::transform(from, from + count, to, convert);
    } else {
      for (int64_t i = 0; i < count; ++i) to[i * to_step] = convert(from[i * from_step]);
    }
  }

  struct Step {
    int64_t count;
    int64_t from;
    int64_t to;
  };

  std::vector<Step> steps_;
};

}  // namespace

ArrayReader::ArrayReader(Dataset dataset, BlockCache& cache)
    : dataset_(std::move(dataset)),
      cache_(cache),
      type_(type_within_limits(dataset_)),
      packing_(dataset_),
      sources_(std::make_shared<const Sources>(dataset_)),
      cache_key_(cache_key_of(dataset_, *sources_)),
      block_(block_of(dataset_.shape(), sources_->chunk(), type_.bytes())),
      is_virtual_(is_virtual(dataset_)) {
  if (is_virtual_) allow_many_open_files();
  if (!type_.converted && block_ == chunk_shape(dataset_)) own_filters_ = own_filters_of(dataset_);
  // A chunk of a dataset that may grow can be far larger than the dataset.
  for (size_t d = 0; !own_filters_ && d < block_.size(); ++d)
    block_[d] = std::min(block_[d], dataset_.shape()[d]);
}

// False for a chunk that was never written, which the library knows how to fill.
bool ArrayReader::load_chunk(const Shape& origin, std::span<std::byte> values) const {
  std::unique_ptr<std::byte[]> stored;
  hsize_t size = 0;
  uint32_t skipped = 0;
  {
    const LibraryLock lock;
    const hid_t id = *dataset_.handle();
    const std::vector<hsize_t> offset = as_sizes(origin);
    if (H5Dget_chunk_storage_size(id, offset.data(), &size) < 0 || size == 0) return false;
    if (size > 2 * values.size() + 4096) dataset_.fail_to_read("a chunk is larger than its values");
    stored = std::make_unique_for_overwrite<std::byte[]>(size);
#if H5_VERSION_GE(2, 0, 0)
    size_t room = size;
    const herr_t status = H5Dread_chunk2(id, H5P_DEFAULT, offset.data(), &skipped, stored.get(), &room);
#else
    const herr_t status = H5Dread_chunk(id, H5P_DEFAULT, offset.data(), &skipped, stored.get());
#endif
    if (status < 0) dataset_.fail_to_read(last_error());
  }
  std::vector<Filter> applied;
  for (size_t i = 0; i < own_filters_->size(); ++i) {
    if ((skipped >> i & 1U) == 0) applied.push_back((*own_filters_)[i]);
  }
  if (!decode_chunk(applied, type_.bytes(), {stored.get(), size}, values)) {
    dataset_.fail_to_read("a chunk does not decompress");
  }
  return true;
}

void ArrayReader::load_through_library(const Shape& origin, std::span<std::byte> values) const {
  // The library leaves alone what was never written and has no fill value.
  std::memset(values.data(), 0, values.size());
  const LibraryLock lock;
  const hid_t id = *dataset_.handle();
  const Shape corner(origin.size());
  const std::vector<hsize_t> counts =
      as_sizes(BlockRange({corner, dataset_.stored_shape()}, block_).part(origin).count);
  const Handle stored(H5Dget_space(id));
  const Handle memory(H5Screate_simple(static_cast<int>(block_.size()), as_sizes(block_).data(), nullptr));
  if (!origin.empty()) {
    H5Sselect_hyperslab(*stored, H5S_SELECT_SET, as_sizes(origin).data(), nullptr, counts.data(), nullptr);
    H5Sselect_hyperslab(*memory, H5S_SELECT_SET, as_sizes(corner).data(), nullptr, counts.data(), nullptr);
  }
  const Handle type = type_.converted ? native_type(type_.number) : Handle(H5Dget_type(id));
  if (H5Dread(id, *type, *memory, *stored, H5P_DEFAULT, values.data()) < 0) {
    dataset_.fail_to_read(last_error());
  }
  if (is_virtual_) require_opened_sources(dataset_);
}

template <class T>
void ArrayReader::read(const Region& region, T* out, const Shape& strides) const {
  Region stored = region;
  StridedCopy whole;
  for (size_t d = 0; d < strides.size(); ++d) {
    stored.count[d] = std::clamp<int64_t>(dataset_.stored_shape()[d] - region.start[d], 0, region.count[d]);
    whole.add_dimension(region.count[d], 0, strides[d]);
  }
  whole.add_dimension(type_.parts, 0, 1);
  if (stored.count != region.count) whole.fill(std::numeric_limits<T>::quiet_NaN(), out);
  const std::string error = input_error_of([&] { read_stored(stored, out, strides); });
  // A change comes first, since it is the cause of whatever else has gone wrong.
  sources_->require_unchanged(region);
  if (!error.empty()) throw InputError(error);
}

template <class T>
void ArrayReader::read_stored(const Region& region, T* out, const Shape& strides) const {
  const BlockRange blocks(region, block_);
  const Shape block_strides = dense_strides(block_);
  const size_t bytes = value_count(block_) * type_.bytes();
  parallel_for(blocks.size(), [&](int64_t index) {
    const Shape origin = blocks.origin(index);
    const BlockCache::Values values = cache_.get(cache_key_, origin, bytes, [&](std::byte* fresh) {
      if (!own_filters_ || !load_chunk(origin, {fresh, bytes})) load_through_library(origin, {fresh, bytes});
      if (type_.swapped) swap_bytes({fresh, bytes}, type_.number);
    });
    const Region part = blocks.part(origin);
    StridedCopy copy;
    int64_t first = 0;
    T* to = out;
    for (size_t d = 0; d < origin.size(); ++d) {
      copy.add_dimension(part.count[d], block_strides[d] * type_.parts, strides[d]);
      first += (part.start[d] - origin[d]) * block_strides[d] * type_.parts;
      to += (part.start[d] - region.start[d]) * strides[d];
    }
    copy.add_dimension(type_.parts, 1, 1);
    copy.unpack(values.get(), first, packing_, to);
  });
}

template void ArrayReader::read(const Region&, float*, const Shape&) const;
template void ArrayReader::read(const Region&, double*, const Shape&) const;
template void ArrayReader::read(const Region&, int64_t*, const Shape&) const;

}  // namespace ag::io
