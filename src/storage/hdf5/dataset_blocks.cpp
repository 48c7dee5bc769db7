#include "storage/hdf5/dataset_blocks.h"

#include <cstring>

#include "storage/hdf5/filters.h"
#include "storage/hdf5/handle.h"
#include "storage/hdf5/source_files.h"

namespace ag::storage::hdf5 {
namespace {

using OwnFilters = std::optional<std::vector<Filter>>;

// The filters of a chunked dataset, if decode_chunk() can undo them all.
OwnFilters own_filters_of(const Dataset& dataset) {
  const LibraryLock lock;
  const Handle properties(H5Dget_create_plist(*dataset.handle()));
  unsigned options = 0;
  if (H5Pget_chunk_opts(*properties, &options) < 0 || options != 0) return {};
  const std::vector<H5Z_filter_t> ids = filters_of(*properties);
  std::vector<Filter> filters;
  const auto take_if_next = [&](Filter filter) {
    const bool is_next = filters.size() < ids.size() && ids[filters.size()] == id_of(filter);
    if (is_next) filters.push_back(filter);
    return is_next;
  };
  take_if_next(Filter::shuffle);
  if (!take_if_next(Filter::gzip)) take_if_next(Filter::zstd);
  return filters.size() == ids.size() ? OwnFilters(filters) : std::nullopt;
}

class DatasetBlocks final : public CachedBlocks {
 public:
  DatasetBlocks(const Dataset& dataset, SourceFiles files, const NumberType& type, Shape block,
                OwnFilters own_filters, BlockCache& cache)
      : CachedBlocks(dataset.place(), files.stamps(), type, std::move(block), cache),
        dataset_(dataset),
        files_(std::move(files)),
        own_filters_(std::move(own_filters)),
        is_virtual_(is_virtual(dataset)) {
    if (is_virtual_) allow_many_open_files();
  }

  std::vector<FileStamp> stamps() const override { return files_.stamps(); }
  void require_unchanged(const Region& region) const override { files_.require_unchanged(region); }

 private:
  void load(const Shape& origin, std::span<std::byte> values) const override {
    if (!own_filters_ || !load_raw_chunk(origin, values)) load_through_library(origin, values);
  }

  bool load_raw_chunk(const Shape& origin, std::span<std::byte> values) const;
  void load_through_library(const Shape& origin, std::span<std::byte> values) const;

  Dataset dataset_;
  SourceFiles files_;
  OwnFilters own_filters_;  // only where each block is one chunk
  bool is_virtual_;
};

// False for a chunk that was never written, which the library knows how to fill.
bool DatasetBlocks::load_raw_chunk(const Shape& origin, std::span<std::byte> values) const {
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
  if (!decode_chunk(applied, type().bytes(), {stored.get(), size}, values)) {
    dataset_.fail_to_read("a chunk does not decompress");
  }
  return true;
}

void DatasetBlocks::load_through_library(const Shape& origin, std::span<std::byte> values) const {
  // The library leaves alone what was never written and has no fill value.
  std::memset(values.data(), 0, values.size());
  const LibraryLock lock;
  const hid_t id = *dataset_.handle();
  const Shape corner(origin.size());
  const std::vector<hsize_t> counts =
      as_sizes(BlockRange({corner, dataset_.stored_shape()}, block()).part(origin).count);
  const Handle stored(H5Dget_space(id));
  const Handle memory(H5Screate_simple(static_cast<int>(block().size()), as_sizes(block()).data(), nullptr));
  if (!origin.empty()) {
    H5Sselect_hyperslab(*stored, H5S_SELECT_SET, as_sizes(origin).data(), nullptr, counts.data(), nullptr);
    H5Sselect_hyperslab(*memory, H5S_SELECT_SET, as_sizes(corner).data(), nullptr, counts.data(), nullptr);
  }
  const Handle memory_type = type().converted ? native_type(type().number) : Handle(H5Dget_type(id));
  if (H5Dread(id, *memory_type, *memory, *stored, H5P_DEFAULT, values.data()) < 0) {
    dataset_.fail_to_read(last_error());
  }
  if (is_virtual_) require_opened_sources(dataset_);
}

}  // namespace

std::unique_ptr<const BlockSource> blocks_of(const Dataset& dataset, BlockCache& cache) {
  const NumberType type = dataset.number_type().value();
  SourceFiles files(dataset);
  Shape block = block_for(dataset.shape(), files.chunk(), type.bytes());
  OwnFilters filters =
      !type.converted && block == chunk_shape(dataset) ? own_filters_of(dataset) : std::nullopt;
  // A chunk of a dataset that may grow can be far larger than the dataset.
  for (size_t d = 0; !filters && d < block.size(); ++d) block[d] = std::min(block[d], dataset.shape()[d]);
  return std::make_unique<DatasetBlocks>(dataset, std::move(files), type, std::move(block),
                                         std::move(filters), cache);
}

}  // namespace ag::storage::hdf5
