// What Coding does, to tensors of (N, C, Z, Y, X).
#pragma once

#include "export/builder.h"
#include "model/coding_tables.h"

namespace ag::exported {

// A value that has no logarithm becomes one that is not finite.
Value encoded_input(const CodingTables& coding, const Value& input);

// `outputs` are no longer standardised.
Value decoded_outputs(const CodingTables& coding, const Value& outputs, const Value& encoded);

}  // namespace ag::exported
