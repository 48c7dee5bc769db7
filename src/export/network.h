#pragma once

#include "compile/network.h"
#include "export/builder.h"

namespace ag::exported {

// The network's output before its head is applied. `input` is (N, C, Z, Y, X), and `exists` is (N, 1, Z, Y,
// X), with 1 for each voxel within the mask and 0 for the others, where the input must be 0 too.
Value apply_network(const Network& network, std::span<const float> parameters, const Value& input,
                    const Value& exists);

}  // namespace ag::exported
