#pragma once

#include "io/dataset.h"

namespace ag::io {

// Refuses a dataset that the library could not read, or would silently read as fill values: one whose filter
// is not installed, or a virtual one with a missing source. Returns the shape of the chunks that hold its
// values, if they are in chunks.
Shape require_readable(const Dataset& dataset);

bool is_virtual(const Dataset& dataset);

// The library keeps every source file open, and reads one that it cannot open as fill values. So the limit on
// open files is raised as far as it goes, and each read is followed by a check that it was not reached.
void allow_many_open_files();
void require_opened_sources(const Dataset& dataset);

}  // namespace ag::io
