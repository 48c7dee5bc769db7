// What NetCDF-4 adds to the structure of an HDF5 file.
#pragma once

#include <map>

#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

// Whether a NetCDF library wrote the dataset. Only then may NetCDF's defaults be assumed: in any other file,
// 65535 is just a saturated voxel.
bool is_netcdf_variable(const Dataset& dataset);

// NetCDF stores each variable only as far as it was written along an unlimited dimension, and the dimension
// is as long as the longest of them. This finds those lengths, once for each dimension of a file.
class UnlimitedDimensions {
 public:
  // The dataset's shape as NetCDF gives it.
  Shape shape_of(const Dataset& dataset);

 private:
  std::map<Dataset::Identity, int64_t> lengths_;  // by the dimension's scale
};

}  // namespace ag::storage::hdf5
