// The commonest epilogues: a ReLU, without dropout. Spelled out as constants, their other branches are
// compiled away.
#pragma once

#include "kernels/api/operations.h"

namespace ag::math {

template <class Epilogue>
AG_INLINE bool is_plain(const Epilogue& epilogue) {
  return epilogue.activation == Activation::relu && !epilogue.slope && !epilogue.dropout.key;
}

AG_INLINE ForwardEpilogue as_plain(const ForwardEpilogue& epilogue) {
  return {.activation = Activation::relu,
          .signs = epilogue.signs,
          .skip = epilogue.skip,
          .output = epilogue.output};
}

AG_INLINE BackwardEpilogue as_plain(const BackwardEpilogue& epilogue) {
  return {.skip = epilogue.skip,
          .whole = epilogue.whole,
          .activation = Activation::relu,
          .output = epilogue.output,
          .signs = epilogue.signs,
          .gated = epilogue.gated};
}

}  // namespace ag::math
