// Arrays that are written to memory, for the caller to keep.
#pragma once

#include "anisogrid/anisogrid.h"
#include "storage/array_sink.h"
#include "storage/spare_arrays.h"

namespace ag::storage {

using NamedArrays = std::map<std::string, anisogrid::ResultArray>;

// Its commit puts the arrays in `result`. Their chunks must come uncompressed, and attributes are dropped.
std::unique_ptr<ArraySink> create_memory_sink(NamedArrays& result, SpareArrays& memory);

}  // namespace ag::storage
