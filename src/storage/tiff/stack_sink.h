#pragma once

#include "storage/array_sink.h"

namespace ag::storage::tiff {

// Writes an ImageJ hyperstack, or an OME-TIFF if the name or the input is one, or if ImageJ could not read
// it.
std::unique_ptr<ArraySink> create_stack(const std::filesystem::path& path, const Geometry& geometry);

}  // namespace ag::storage::tiff
