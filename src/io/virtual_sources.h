#pragma once

#include "io/dataset.h"

namespace ag::io {

// Refuses a dataset that the library could not read, or would silently read as fill values: one whose filter
// is not installed, or a virtual one with a missing source. Returns the shape of the chunks that hold its
// values, if they are in chunks.
Shape require_readable(const Dataset& dataset);

}  // namespace ag::io
