// HDF5, with the conventions of NetCDF-4, ilastik and MATLAB. Only model and checkpoint files, which are
// always HDF5, use anything else in this folder.
#pragma once

#include "storage/format.h"

namespace ag::storage::hdf5 {

Format format();

}  // namespace ag::storage::hdf5
