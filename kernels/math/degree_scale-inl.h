// The per-voxel factors of the norms.

template <class Io>
AG_INLINE void apply(const DegreeScale& op, int64_t voxel, Io& io) {
  Bits present = load_links(op.links + voxel) & op.taps;
  present = (present & 0x55U) + ((present >> 1) & 0x55U);
  present = (present & 0x33U) + ((present >> 2) & 0x33U);
  // A voxel with no tap never uses its scale, which only has to be finite.
  const Real count = maximum(to_real((present & 0x0FU) + (present >> 4)), 1.0F);
  io.store(op.scale, voxel, 1.0F / (op.square_root ? square_root(count) : count));
}
