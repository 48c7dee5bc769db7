#pragma once

#include "storage/block_source.h"
#include "storage/hdf5/dataset.h"

namespace ag::storage::hdf5 {

// The values of a dataset of numbers. The library serves one thread at a time, so where it can, this takes a
// chunk's raw bytes from it and decompresses them outside its lock.
std::unique_ptr<const BlockSource> blocks_of(const Dataset& dataset, BlockCache& cache);

}  // namespace ag::storage::hdf5
