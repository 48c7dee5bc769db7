// The group /normalization of model files and checkpoints. docs/files.md gives the format.
#pragma once

#include "data/normalize.h"
#include "io/output_file.h"

namespace ag {

void add_normalization(io::OutputFile& file, const Normalization& normalization);
Normalization read_normalization(const io::InputFile& file, const DataConfig& data, int inputs, int outputs);

}  // namespace ag
