// The text of the table that `measure` writes. docs/objects.md lists its columns.
#pragma once

#include <ostream>

#include "predict/label_sums.h"

namespace ag {

// Its first line, with the line's end.
std::string measurement_header();

// A row for each class of the model but the background, or for each object. The volume is on its file's grid.
void write_measurement_rows(const LabelSums& sums, const Volume& volume, const Model& model,
                            std::ostream& stream);

}  // namespace ag
