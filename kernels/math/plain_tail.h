// The commonest tails: a ReLU, without dropout. Spelled out as constants, their other branches are compiled
// away.
#pragma once

#include "kernels/api/operations.h"

namespace ag::math {

template <class Tail>
AG_INLINE bool is_plain(const Tail& tail) {
  return tail.activation == Activation::relu && !tail.slope && !tail.dropout.key;
}

AG_INLINE ForwardTail as_plain(const ForwardTail& tail) {
  return {.activation = Activation::relu, .signs = tail.signs, .skip = tail.skip, .output = tail.output};
}

AG_INLINE BackwardTail as_plain(const BackwardTail& tail) {
  return {.skip = tail.skip,
          .whole = tail.whole,
          .activation = Activation::relu,
          .output = tail.output,
          .signs = tail.signs,
          .gated = tail.gated};
}

}  // namespace ag::math
