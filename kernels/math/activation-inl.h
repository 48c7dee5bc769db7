// Activations and their slopes, with PyTorch's defaults.

inline constexpr float kLeakySlope = 0.01F;

struct Activated {
  Real value;
  Real slope;
};

// x * Phi(x). The normal tail is Abramowitz and Stegun's 7.1.26, whose error is at the level of fp32
// rounding.
AG_INLINE Activated gelu(Real x) {
  const Real bell = exponential(x * x * -0.5F);
  const Real t = 1.0F / fused(absolute(x), 0.2316418883F, 1.0F);
  Real series = fused(t, 0.5307027145F, -0.7265760135F);
  series = fused(t, series, 0.7107068705F);
  series = fused(t, series, -0.142248368F);
  series = fused(t, series, 0.127414796F);
  const Real tail = series * t * bell;
  const Real below = select(x < 0.0F, tail, 1.0F - tail);
  return {x * below, fused(x * 0.3989422804F, bell, below)};
}

AG_INLINE Real rectifier_slope(Activation kind, Flags positive) {
  return select(positive, Real(1.0F), Real(kind == Activation::relu ? 0.0F : kLeakySlope));
}

// For every activation but gelu, the output tells the slope.
AG_INLINE Real slope_at_output(Activation kind, Real output) {
  switch (kind) {
    case Activation::relu:
    case Activation::leaky_relu: return rectifier_slope(kind, 0.0F < output);
    case Activation::tanh: return 1.0F - output * output;
    default: return 1.0F;
  }
}

// A NaN stays a NaN, so that a diverged run is noticed.
AG_INLINE Activated activate(Activation kind, Real x) {
  switch (kind) {
    case Activation::none: break;
    case Activation::relu: x = select(x < 0.0F, Real(0.0F), x); break;
    case Activation::leaky_relu: x = select(x < 0.0F, x * kLeakySlope, x); break;
    case Activation::tanh: x = hyperbolic_tangent(x); break;
    case Activation::gelu: return gelu(x);
  }
  return {x, slope_at_output(kind, x)};
}
