// The filters that HDF5 applies itself: those built in, those from plugins, and zstd from here.
#pragma once

#include <hdf5.h>

#include <string>
#include <vector>

#include "storage/codec.h"

namespace ag::storage::hdf5 {

void register_filters();

// The number under which the filter is registered with The HDF Group.
constexpr H5Z_filter_t id_of(Filter filter) {
  return filter == Filter::gzip ? H5Z_FILTER_DEFLATE : filter == Filter::shuffle ? H5Z_FILTER_SHUFFLE : 32015;
}

// A dataset's filters, in the order in which they were applied, given its creation properties.
std::vector<H5Z_filter_t> filters_of(hid_t properties);

std::string filter_name(H5Z_filter_t filter);

// Refuses, with how to get it, if one of them is not installed.
void require_filters(hid_t properties, const std::string& place);

}  // namespace ag::storage::hdf5
