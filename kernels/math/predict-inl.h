// From the last layer's output to predictions and errors.

template <class Row>
AG_INLINE Real index_of_largest(const Row& row, int channels) {
  Real largest = row.get(0);
  Real index = 0.0F;
  for (int c = 1; c < channels; ++c) {
    index = select(largest < row.get(c), Real(static_cast<float>(c)), index);
    largest = maximum(largest, row.get(c));
  }
  return index;
}

template <class Io>
AG_INLINE void apply(const Decode& op, int64_t voxel, Io& io) {
  auto output = io.row(op.output, voxel, 0);
  const int channels = op.output.channels;
  if (op.labels) io.store(op.labels, voxel, index_of_largest(output, channels));
  if (!op.planes) return;
  const int64_t plane = op.grid->padded_voxels();
  if (op.head == Head::softmax) softmax(output, channels);
  for (int c = 0; c < channels; ++c) {
    io.store(op.planes, c * plane + voxel, op.head == Head::sigmoid ? sigmoid(output.get(c)) : output.get(c));
  }
}

template <class Io>
AG_INLINE void apply(const SumErrors& op, int64_t voxel, Io& io) {
  const auto output = io.row(op.output, voxel, 0);
  const auto target = io.row(op.target, voxel, 1);
  for (int c = 0; c < op.output.channels; ++c) {
    const Real error = select(is_nan(target.get(c)), Real(0.0F), output.get(c) - target.get(c));
    io.add(c * SumErrors::kSums + SumErrors::squared, error * error);
    io.add(c * SumErrors::kSums + SumErrors::absolute, absolute(error));
  }
}

template <class Io>
AG_INLINE void apply(const TallyLabels& op, int64_t voxel, Io& io) {
  const auto output = io.row(op.output, voxel, 0);
  const auto target = io.row(op.target, voxel, 1);
  for (int c = 0; c < op.output.channels; ++c) {
    const Real cell = fused(target.get(c), 2.0F, one_if(0.0F < output.get(c)));
    for (int k = 0; k < TallyLabels::kSums; ++k) io.add(c * TallyLabels::kSums + k, one_at(k, cell));
  }
}
