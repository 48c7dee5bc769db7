// Losses, each with its gradient in the same pass. A NaN target is not counted and has no gradient.

struct Softmax {
  Real largest;
  Real sum;

  AG_INLINE Real log_probability(Real logit) const { return logit - largest - logarithm(sum); }
  AG_INLINE Real probability(Real logit) const { return exponential(logit - largest) * (1.0F / sum); }
};

template <class Row>
AG_INLINE Softmax softmax_of(const Row& logits, int classes) {
  Softmax softmax{logits.get(0), 0.0F};
  for (int c = 1; c < classes; ++c) softmax.largest = maximum(softmax.largest, logits.get(c));
  for (int c = 0; c < classes; ++c) softmax.sum = softmax.sum + exponential(logits.get(c) - softmax.largest);
  return softmax;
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
  const Softmax softmax = softmax_of(logits, classes);
  const Flags left_out = is_nan(truth);
  Real true_logit = 0.0F;
  for (int c = 0; c < classes; ++c) {
    const Flags is_true = truth == static_cast<float>(c);
    const Real logit = logits.get(c);
    const Real probability = softmax.probability(logit);
    true_logit = select(is_true, logit, true_logit);
    logits.set(c, select(left_out, Real(0.0F), select(is_true, probability - 1.0F, probability)));
  }
  LossTerms terms{0.0F, 0.0F};
  terms.add(left_out, 0.0F - softmax.log_probability(true_logit));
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
