// The element-wise work that is fused onto the end of a kernel.

// Uniform in [0, 1) for consecutive elements from `index`: a 32-bit integer hash, keyed before both
// multiplies.
AG_INLINE Real uniform(uint64_t key, int64_t index) {
  const uint32_t second_key =
      static_cast<uint32_t>(key >> 32U) + static_cast<uint32_t>(index >> 32U) * 0x9E3779B9U;
  Bits bits = lane_numbers() + (static_cast<uint32_t>(index) + static_cast<uint32_t>(key));
  bits = (bits ^ (bits >> 16)) * 0x7FEB352DU;
  bits = (bits ^ (bits >> 15) ^ second_key) * 0x846CA68BU;
  return to_real((bits ^ (bits >> 16)) >> 8) * 0x1p-24F;
}

AG_INLINE Real dropout_factor(const Dropout& dropout, int64_t index) {
  const Real draw = uniform(math::derive_key(*dropout.key, dropout.stream), index);
  return select(draw < dropout.rate, Real(0.0F), Real(1.0F / (1.0F - dropout.rate)));
}

template <class Io>
AG_INLINE void finish(const ForwardTail& tail, int64_t index, Real sum, const Io& io) {
  const Activated activated = activate(tail.activation, sum);
  const Real value = tail.skip ? activated.value + io.load(tail.skip, index) : activated.value;
  if (tail.slope) io.store(tail.slope, index, activated.slope);
  if (tail.signs) io.store_signs(tail.signs + index, 0.0F < sum);
  if (tail.output) io.store(tail.output, index, value);
  if (tail.dropped) io.store(tail.dropped, index, value * dropout_factor(tail.dropout, index));
}

template <class Io>
AG_INLINE void finish(const BackwardTail& tail, int64_t index, Real gradient, const Io& io) {
  if (tail.dropout.key) gradient = gradient * dropout_factor(tail.dropout, index);
  if (tail.skip) gradient = gradient + io.load(tail.skip, index);
  Real gated = gradient;
  if (tail.output) gated = gated * slope_at_output(tail.activation, io.load(tail.output, index));
  if (tail.slope) gated = gated * io.load(tail.slope, index);
  if (tail.signs) gated = gated * rectifier_slope(tail.activation, io.load_signs(tail.signs + index));
  if (tail.whole) io.store(tail.whole, index, gradient);
  io.store(tail.gated, index, gated);
}
