// A change of element type. Loads and stores do the converting.

template <class Io>
AG_INLINE void apply(const Cast& op, int64_t index, Io& io) {
  io.store(op.to, index, io.load(op.from, index));
}
