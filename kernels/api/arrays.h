// The arrays with an entry for each voxel that each operation reads or writes. From these lists, a plan finds
// how long each array is needed, and so which ones can share memory.
#pragma once

#include <tuple>
#include <vector>

#include "kernels/api/operations.h"

namespace ag {

inline auto arrays_of(Stencil& s) { return std::tie(s.links, s.here, s.there); }
inline auto arrays_of(ForwardEpilogue& t) { return std::tie(t.slope, t.signs, t.skip, t.output, t.dropped); }
inline auto arrays_of(BackwardEpilogue& t) {
  return std::tie(t.skip, t.whole, t.output, t.slope, t.signs, t.gated);
}

inline auto arrays_of(Propagate& op) { return std::tie(op.stencil, op.input, op.epilogue); }
inline auto arrays_of(Backpropagate& op) { return std::tie(op.stencil, op.input, op.gradient, op.epilogue); }
template <class Epilogue>
auto arrays_of(Transfer<Epilogue>& op) {
  return std::tie(op.share, op.input, op.epilogue);
}

inline auto arrays_of(Crop& op) { return std::tie(op.input, op.target, op.mask); }
inline auto arrays_of(Resample& op) { return std::tie(op.input, op.target, op.mask); }
inline auto arrays_of(Blur& op) { return std::tie(op.links, op.input, op.output); }
inline auto arrays_of(Coarsen& op) { return std::tie(op.fine_mask, op.mask, op.share); }
inline auto arrays_of(Connect& op) { return std::tie(op.mask, op.links); }
inline auto arrays_of(Tally& op) { return std::tie(op.labels, op.target); }
inline auto arrays_of(Perturb& op) { return std::tie(op.values, op.blurred); }
inline auto arrays_of(DegreeScale& op) { return std::tie(op.links, op.scale); }
inline auto arrays_of(Cast& op) { return std::tie(op.from, op.to); }
inline auto arrays_of(AddGradients& op) { return std::tie(op.addend, op.sum); }
inline auto arrays_of(SumDice& op) { return std::tie(op.output, op.target); }
inline auto arrays_of(Loss& op) { return std::tie(op.output, op.target); }
inline auto arrays_of(Decode& op) { return std::tie(op.output, op.planes, op.labels); }
inline auto arrays_of(SumErrors& op) { return std::tie(op.output, op.target); }
inline auto arrays_of(TallyLabels& op) { return std::tie(op.output, op.target); }
inline auto arrays_of(Import& op) { return std::tie(op.mask, op.epilogue); }
inline auto arrays_of(Blank& op) { return std::tie(op.mask, op.tensor); }

// These work on parameters only.

inline auto arrays_of(Accumulate& /*op*/) { return std::tie(); }
inline auto arrays_of(Nesterov& /*op*/) { return std::tie(); }
inline auto arrays_of(Multiply& /*op*/) { return std::tie(); }
inline auto arrays_of(Update& /*op*/) { return std::tie(); }

// Calls body(pointer), with a reference to each of those pointers in an operation or in a part of one.
template <class Part, class Body>
void for_each_array(Part& part, const Body& body) {
  if constexpr (std::is_pointer_v<Part>) {
    body(part);
  } else if constexpr (std::is_same_v<Part, Tensor>) {
    body(part.data);
  } else if constexpr (requires { part.index(); }) {
    std::visit([&](auto& op) { for_each_array(op, body); }, part);
  } else if constexpr (requires { part.begin(); }) {
    for (auto& plane : part) for_each_array(plane, body);
  } else {
    std::apply([&](auto&... parts) { (for_each_array(parts, body), ...); }, arrays_of(part));
  }
}

// A result that may take the memory of an operand, since each element is read before it is written.
struct InPlace {
  const void* result;
  const void* operand;
};

// The best first. Either pointer may be null. A tensor that is gathered from neighbours is never an operand.
inline std::vector<InPlace> in_place_choices(const Backpropagate& op) {
  const auto unless_gathered = [&](const Tensor& t) { return t.data == op.gradient.data ? nullptr : t.data; };
  return {{op.epilogue.gated.data, unless_gathered(op.input)},
          {op.epilogue.whole.data, unless_gathered(op.epilogue.skip)}};
}

inline std::vector<InPlace> in_place_choices(const Transfer<ForwardEpilogue>& op) {
  return {{result_of(op.epilogue).data, op.epilogue.skip.data}};
}

inline std::vector<InPlace> in_place_choices(const Transfer<BackwardEpilogue>& op) {
  return {{op.epilogue.whole.data, op.epilogue.skip.data}, {op.epilogue.gated.data, op.epilogue.skip.data}};
}

template <class Op>
std::vector<InPlace> in_place_choices(const Op& op) {
  if constexpr (requires { op.index(); }) {
    return std::visit([](const auto& alternative) { return in_place_choices(alternative); }, op);
  }
  return {};
}

}  // namespace ag
