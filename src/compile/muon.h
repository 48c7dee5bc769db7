#pragma once

#include "compile/operation_list.h"

namespace ag {

// Adds the operations that find Muon's direction for each hidden layer's weights, and returns the directions
// for Update::orthogonal. A layer's matrices are stacked into one of (matrices * in, out). Five Newton-Schulz
// steps bring the singular values of its Nesterov momentum near 1, and the result is scaled to the size of an
// Adam step.
Tensor add_muon(OperationList& list, const Update& update);

}  // namespace ag
