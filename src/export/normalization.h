#pragma once

#include "data/normalize.h"
#include "export/builder.h"

namespace ag::exported {

// What the network sees of each volume of a batch. `input` is (N, C, Z, Y, X), and `exists` is a boolean
// (N, 1, Z, Y, X). Where that is false, the result may be anything.
Value normalized(const Normalization& normalization, int channels, const Value& input, const Value& exists);

// From the network's outputs to the units of the target.
Value in_target_units(const Scaling& target, const Value& outputs);

}  // namespace ag::exported
