// The group /normalization of model files and checkpoints. docs/files.md gives the format.
#pragma once

#include "data/normalize.h"
#include "model/stored_arrays.h"

namespace ag {

void add_normalization(hdf5::OutputFile& file, const Normalization& normalization);
Normalization read_normalization(const hdf5::InputFile& file, const DataConfig& data, int inputs,
                                 int outputs);

}  // namespace ag
