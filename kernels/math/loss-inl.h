// Losses, each with its gradient in the same pass. A NaN target is not counted and has no gradient.

// Replaces logits by probabilities. Returns the log of their summed exponentials.
template <class Row>
AG_INLINE Real softmax(Row& row, int classes) {
  Real largest = row.get(0);
  for (int c = 1; c < classes; ++c) largest = maximum(largest, row.get(c));
  Real sum = 0.0F;
  for (int c = 0; c < classes; ++c) {
    const Real weight = exponential(row.get(c) - largest);
    row.set(c, weight);
    sum = sum + weight;
  }
  const Real inverse = 1.0F / sum;
  for (int c = 0; c < classes; ++c) row.set(c, row.get(c) * inverse);
  return largest + logarithm(sum);
}

struct LossTerms {
  Real total;
  Real count;

  AG_INLINE void add(Flags left_out, Real term) {
    total = total + select(left_out, Real(0.0F), term);
    count = count + select(left_out, Real(0.0F), Real(1.0F));
  }
};

template <class Row>
AG_INLINE LossTerms cross_entropy(Row& logits, int classes, Real truth) {
  Real true_logit = 0.0F;
  for (int c = 0; c < classes; ++c)
    true_logit = select(truth == static_cast<float>(c), logits.get(c), true_logit);
  const Flags left_out = is_nan(truth);
  LossTerms terms{0.0F, 0.0F};
  terms.add(left_out, softmax(logits, classes) - true_logit);
  for (int c = 0; c < classes; ++c) {
    const Real probability = logits.get(c);
    logits.set(c, select(left_out, Real(0.0F),
                         select(truth == static_cast<float>(c), probability - 1.0F, probability)));
  }
  return terms;
}

template <class Row>
AG_INLINE LossTerms squared_error(Row& values, int channels, const Row& target) {
  LossTerms terms{0.0F, 0.0F};
  for (int c = 0; c < channels; ++c) {
    const Flags left_out = is_nan(target.get(c));
    const Real error = values.get(c) - target.get(c);
    terms.add(left_out, error * error);
    values.set(c, select(left_out, Real(0.0F), error * 2.0F));
  }
  return terms;
}

template <class Io>
AG_INLINE void apply(const Loss& op, int64_t voxel, Io& io) {
  auto output = io.row(op.output, voxel, 0);
  const int channels = op.output.channels;
  const LossTerms terms = op.kind == LossKind::cross_entropy
                              ? cross_entropy(output, channels, io.load(op.target, voxel))
                              : squared_error(output, channels, io.row(op.target, voxel, 1));
  output.commit();
  io.add(Loss::total, terms.total);
  io.add(Loss::terms, terms.count);
}
