#pragma once

#include "storage/hdf5/input_file.h"
#include "storage/hdf5/output_file.h"

namespace ag::storage::hdf5 {

// Refuses a file in which damage has cut a checksummed dataset off from its values, or changed what they
// mean. The checksums cover only the values, and in HDF5's oldest layout nothing covers the way to them: the
// library then reads zeros, or another array, without complaint.
void require_intact(const InputFile& file, Metadata metadata);

}  // namespace ag::storage::hdf5
