#pragma once

#include "storage/format.h"

namespace ag::storage::zarr {

// Both open any store. They differ in what they write: a group of arrays as xarray would, or an OME image.
Format group_format();
Format ome_format();

}  // namespace ag::storage::zarr
