// The filters that HDF5 applies itself: those built in, those from plugins, and zstd from here.
#pragma once

#include <hdf5.h>

#include <string>
#include <vector>

namespace ag::io {

void register_filters();

// A dataset's filters, in the order in which they were applied, given its creation properties.
std::vector<H5Z_filter_t> filters_of(hid_t properties);

std::string filter_name(H5Z_filter_t filter);

// Refuses, with how to get it, if one of them is not installed.
void require_filters(hid_t properties, const std::string& place);

}  // namespace ag::io
