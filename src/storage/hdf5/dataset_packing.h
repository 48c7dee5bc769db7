#pragma once

#include "storage/hdf5/dataset.h"
#include "storage/packing.h"

namespace ag::storage::hdf5 {

// From the dataset's attributes, by the conventions of NetCDF and CF.
Packing packing_of(const Dataset& dataset);

}  // namespace ag::storage::hdf5
