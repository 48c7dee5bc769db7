// The lane maths with a single lane, for host code and CUDA threads.
#pragma once

#include "kernels/math/lanes.h"

namespace ag::scalar {

using Real = float;
using Bits = uint32_t;
using Flags = bool;

AG_INLINE Real select(Flags condition, Real yes, Real no) { return condition ? yes : no; }
AG_INLINE Real fused(Real a, Real b, Real addend) { return a * b + addend; }
AG_INLINE Real maximum(Real a, Real b) { return std::fmax(a, b); }
AG_INLINE Real absolute(Real x) { return std::fabs(x); }
AG_INLINE Real square_root(Real x) { return std::sqrt(x); }
AG_INLINE Real exponential(Real x) { return std::exp(x); }
AG_INLINE Real logarithm(Real x) { return std::log(x); }
AG_INLINE Real hyperbolic_tangent(Real x) { return std::tanh(x); }
AG_INLINE Flags is_nan(Real x) { return std::isnan(x); }
AG_INLINE Real to_real(Bits x) { return static_cast<Real>(x); }
AG_INLINE Bits lane_numbers() { return 0; }
AG_INLINE Bits load_links(const Link* links) { return *links; }

#include "kernels/math/all-inl.h"

}  // namespace ag::scalar
