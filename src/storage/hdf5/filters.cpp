#include "storage/hdf5/filters.h"

#include <zstd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace ag::storage::hdf5 {
namespace {

struct KnownFilter {
  H5Z_filter_t id;
  const char* name;
  const char* debian_package;
};

constexpr KnownFilter kKnownFilters[] = {{H5Z_FILTER_DEFLATE, "gzip", nullptr},
                                         {H5Z_FILTER_SHUFFLE, "shuffle", nullptr},
                                         {H5Z_FILTER_FLETCHER32, "fletcher32", nullptr},
                                         {H5Z_FILTER_SZIP, "szip", nullptr},
                                         {H5Z_FILTER_NBIT, "n-bit", nullptr},
                                         {H5Z_FILTER_SCALEOFFSET, "scale-offset", nullptr},
                                         {307, "bzip2", "hdf5-filter-plugin"},
                                         {32000, "lzf", "hdf5-plugin-lzf"},
                                         {32001, "blosc", "hdf5-filter-plugin-blosc-serial"},
                                         {32004, "lz4", "hdf5-filter-plugin"},
                                         {32008, "bitshuffle", "bitshuffle"},
                                         {32013, "zfp", "hdf5-filter-plugin-zfp-serial"},
                                         {id_of(Filter::zstd), "zstd", nullptr},
                                         {32026, "blosc2", nullptr}};

const KnownFilter* find_filter(H5Z_filter_t filter) {
  const auto* found = std::ranges::find(kKnownFilters, filter, &KnownFilter::id);
  return found == std::end(kKnownFilters) ? nullptr : found;
}

// Only decodes, since chunks are compressed before the library sees them. Returns 0 for a failure.
size_t zstd_filter(unsigned flags, size_t /*settings*/, const unsigned* /*values*/, size_t bytes,
                   size_t* capacity, void** buffer) {
  const uint64_t size = ZSTD_getFrameContentSize(*buffer, bytes);
  void* decoded =
      (flags & H5Z_FLAG_REVERSE) != 0 && size <= UINT32_MAX ? H5allocate_memory(size, false) : nullptr;
  if (!decoded) return 0;
  const bool whole = ZSTD_decompress(decoded, size, *buffer, bytes) == size;
  if (whole) {
    std::swap(decoded, *buffer);
    *capacity = size;
  }
  H5free_memory(decoded);
  return whole ? size : 0;
}

}  // namespace

void register_filters() {
  const H5Z_class2_t zstd{H5Z_CLASS_T_VERS, id_of(Filter::zstd), 1, 1, "zstd", nullptr, nullptr, zstd_filter};
  H5Zregister(&zstd);
  // HDF5_PLUGIN_PATH replaces the system's folder, where a user means to add to it.
  if (std::getenv("HDF5_PLUGIN_PATH") && std::filesystem::is_directory(H5_DEFAULT_PLUGINDIR)) {
    H5PLappend(H5_DEFAULT_PLUGINDIR);
  }
}

std::vector<H5Z_filter_t> filters_of(hid_t properties) {
  std::vector<H5Z_filter_t> filters(std::max(H5Pget_nfilters(properties), 0));
  for (unsigned i = 0; i < filters.size(); ++i) {
    filters[i] = H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  }
  return filters;
}

std::string filter_name(H5Z_filter_t filter) {
  const KnownFilter* known = find_filter(filter);
  return known ? known->name : fmt::format("filter {}", filter);
}

void require_filters(hid_t properties, const std::string& place) {
  for (const H5Z_filter_t filter : filters_of(properties)) {
    if (H5Zfilter_avail(filter) > 0) continue;
    const KnownFilter* known = find_filter(filter);
    refuse(
        "{}: it is compressed with {}, whose HDF5 plugin is not installed; {}put the folder of a plugin for "
        "filter {} (conda-forge's hdf5plugin has most) in HDF5_PLUGIN_PATH",
        place, filter_name(filter),
        known && known->debian_package ? fmt::format("apt install {}, or ", known->debian_package) : "",
        filter);
  }
}

}  // namespace ag::storage::hdf5
