#pragma once

#include "storage/array_source.h"
#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

// The dataset as an array, with the axes and spacing that its attributes and dimension scales give.
std::shared_ptr<const ArraySource> source_of(Dataset dataset);

}  // namespace ag::storage::hdf5
