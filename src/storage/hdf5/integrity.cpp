#include "storage/hdf5/integrity.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "storage/hdf5/filters.h"
#include "storage/hdf5/handle.h"

namespace ag::storage::hdf5 {
namespace {

constexpr hsize_t kChecksumBytes = 4;

struct StoredChunk {
  Dataset dataset;
  hsize_t bytes;
};

// By their addresses in the file.
using StoredChunks = std::map<haddr_t, StoredChunk>;

void add_chunks(const Dataset& dataset, StoredChunks& chunks) {
  const Shape chunk = chunk_shape(dataset);
  if (chunk.empty() || value_count(dataset.shape()) <= 0) return;
  const hid_t id = *dataset.handle();
  const std::vector<H5Z_filter_t> filters = filters_of(*Handle(H5Dget_create_plist(id)));
  const bool is_checksummed = filters == std::vector<H5Z_filter_t>{H5Z_FILTER_FLETCHER32};
  const std::optional<NumberType> type = dataset.number_type();
  if (chunk.size() != dataset.shape().size() || std::ranges::min(chunk) < 1 ||
      (is_checksummed && type && (type->swapped || type->converted))) {
    dataset.fail_to_read("its type or layout is not one that the program writes");
  }
  const hsize_t value_bytes = value_count(chunk) * H5Tget_size(*Handle(H5Dget_type(id)));
  const BlockRange range({Shape(chunk.size()), dataset.shape()}, chunk);
  for (int64_t i = 0; i < range.size(); ++i) {
    const std::vector<hsize_t> origin = as_sizes(range.origin(i));
    unsigned skipped_filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    // The first call searches the index as reading does, and the second walks through it.
    if (H5Dget_chunk_storage_size(id, origin.data(), &bytes) < 0 || bytes == 0 ||
        H5Dget_chunk_info_by_coord(id, origin.data(), &skipped_filters, &address, &bytes) < 0 ||
        address == HADDR_UNDEF) {
      dataset.fail_to_read("its values are missing");
    }
    const bool has_right_size = is_checksummed ? bytes == value_bytes + kChecksumBytes && skipped_filters == 0
                                               : !filters.empty() || bytes == value_bytes;
    if (!has_right_size) dataset.fail_to_read("its values do not have their checksum");
    if (!chunks.emplace(address, StoredChunk{dataset, bytes}).second)
      dataset.fail_to_read("its values are those of another dataset");
  }
}

// Empty past the end of the file.
std::string bytes_at(std::ifstream& file, haddr_t address, hsize_t count) {
  std::string bytes(count, '\0');
  file.clear();
  file.seekg(static_cast<std::streamoff>(address));
  return file.read(bytes.data(), std::ssize(bytes)) ? bytes : "";
}

bool is_blank(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

// HDF5's Fletcher32 sums big-endian pairs of bytes, and is stored after them as a little-endian number.
bool ends_with_its_checksum(std::string_view chunk) {
  constexpr uint32_t kModulus = 65535;
  const size_t end = chunk.size() - kChecksumBytes;
  const auto byte = [&](size_t at) { return uint32_t{static_cast<uint8_t>(chunk[at])}; };
  uint32_t sum = 0;
  uint32_t sum_of_sums = 0;
  for (size_t at = 0; at < end; at += 2) {
    sum = (sum + (byte(at) << 8U) + (at + 1 < end ? byte(at + 1) : 0)) % kModulus;
    sum_of_sums = (sum_of_sums + sum) % kModulus;
  }
  // Runs of 0x00 and 0xFF, which unused space is full of, have sums of zero.
  return sum != 0 && sum == (byte(end) | byte(end + 1) << 8U) % kModulus &&
         sum_of_sums == (byte(end + 2) | byte(end + 3) << 8U) % kModulus;
}

bool overlaps_a_chunk(haddr_t address, hsize_t bytes, const StoredChunks& chunks) {
  const auto after = chunks.lower_bound(address + bytes);
  return after != chunks.begin() && std::prev(after)->first + std::prev(after)->second.bytes > address;
}

// The checksum of zeros is zero, so an address that has strayed into unused space passes for an array of
// zeros. The sign of that is a sound chunk that nothing points to, at an address that differs in one bit.
bool has_strayed(std::ifstream& file, haddr_t address, const StoredChunks& chunks) {
  const hsize_t bytes = chunks.at(address).bytes;
  if (bytes <= kChecksumBytes || !is_blank(bytes_at(file, address, std::min<hsize_t>(bytes, 64))) ||
      !is_blank(bytes_at(file, address, bytes))) {
    return false;
  }
  for (unsigned bit = 0; bit < 48; ++bit) {
    const haddr_t other = address ^ haddr_t { 1 } << bit;
    const std::string found = overlaps_a_chunk(other, bytes, chunks) ? "" : bytes_at(file, other, bytes);
    if (!found.empty() && ends_with_its_checksum(found)) return true;
  }
  return false;
}

}  // namespace

void require_intact(const InputFile& file, Metadata metadata) {
  const LibraryLock lock;
  StoredChunks chunks;
  for (const std::string& name : file.dataset_names()) add_chunks(file.dataset(name), chunks);
  if (metadata == Metadata::checksummed) return;
  std::ifstream stream(file.path(), std::ios::binary);
  for (const auto& [address, chunk] : chunks) {
    if (has_strayed(stream, address, chunks)) chunk.dataset.fail_to_read("its values are not where it says");
  }
}

}  // namespace ag::storage::hdf5
