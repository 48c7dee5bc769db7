// Changes of intensity, element by element.

// The sum of three uniform draws, scaled to variance 1, is near enough to normal for noise.
AG_INLINE Real noise_at(uint64_t sample_key, int64_t index) {
  constexpr uint64_t kFirstStream = uint64_t{1} << 32U;  // past every layer's dropout
  Real sum = -1.5F;
  for (uint64_t i = 0; i < 3; ++i) sum = sum + uniform(math::derive_key(sample_key, kFirstStream + i), index);
  return sum * 2.0F;
}

template <class Io>
AG_INLINE void apply(const Perturb& op, int64_t index, Io& io) {
  const Intensity& change = op.sample->intensity;
  Real value = io.load(change.blur > 0 ? op.blurred : op.values, index);
  if (change.gamma != 1) {
    const Real level = maximum((value - change.low) * (1 / change.span), 1e-20F);
    value = fused(exponential(logarithm(level) * change.gamma), change.span, change.low);
  }
  value = fused(value, change.gain, change.offset);
  if (change.noise > 0) value = fused(noise_at(op.sample->random_key, index), change.noise, value);
  // A pitch is a power of two, or else holds whole vectors.
  const auto pitch = static_cast<uint32_t>(op.values.pitch);
  const Bits channel = pitch <= kChannelBlock ? (lane_numbers() + static_cast<uint32_t>(index)) & (pitch - 1)
                                              : lane_numbers() + static_cast<uint32_t>(index % pitch);
  const Flags is_changed = to_real(channel) < static_cast<float>(op.values.channels - change.kept_channels);
  io.store(op.values, index, select(is_changed, value, io.load(op.values, index)));
}
