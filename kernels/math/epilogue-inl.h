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
AG_INLINE void finish(const ForwardEpilogue& epilogue, int64_t index, Real sum, const Io& io) {
  const Activated activated = activate(epilogue.activation, sum);
  const Real value = epilogue.skip ? activated.value + io.load(epilogue.skip, index) : activated.value;
  if (epilogue.slope) io.store(epilogue.slope, index, activated.slope);
  if (epilogue.signs) io.store_signs(epilogue.signs + index, 0.0F < sum);
  if (epilogue.output) io.store(epilogue.output, index, value);
  if (epilogue.dropped) io.store(epilogue.dropped, index, value * dropout_factor(epilogue.dropout, index));
}

template <class Io>
AG_INLINE void finish(const BackwardEpilogue& epilogue, int64_t index, Real gradient, const Io& io) {
  if (epilogue.dropout.key) gradient = gradient * dropout_factor(epilogue.dropout, index);
  if (epilogue.skip) gradient = gradient + io.load(epilogue.skip, index);
  Real gated = gradient;
  if (epilogue.output) gated = gated * slope_at_output(epilogue.activation, io.load(epilogue.output, index));
  if (epilogue.slope) gated = gated * io.load(epilogue.slope, index);
  if (epilogue.signs)
    gated = gated * rectifier_slope(epilogue.activation, io.load_signs(epilogue.signs + index));
  if (epilogue.whole) io.store(epilogue.whole, index, gradient);
  io.store(epilogue.gated, index, gated);
}
