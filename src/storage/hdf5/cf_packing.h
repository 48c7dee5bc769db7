#pragma once

#include "storage/hdf5/dataset.h"
#include "storage/packing.h"

namespace ag::storage::hdf5 {

// From the dataset's attributes, by the conventions of NetCDF and CF as netCDF4-python applies them.
// docs/data.md has the rules.
Packing packing_of(const Dataset& dataset);

}  // namespace ag::storage::hdf5
