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

AG_INLINE Real sigmoid(Real logit) {
  const Real small = exponential(0.0F - absolute(logit));
  return select(logit < 0.0F, small, Real(1.0F)) / (small + 1.0F);
}

AG_INLINE Real one_if(Flags condition) { return select(condition, Real(1.0F), Real(0.0F)); }
AG_INLINE Real one_unless(Flags condition) { return select(condition, Real(0.0F), Real(1.0F)); }
AG_INLINE Real one_at(int c, Real truth) { return one_if(truth == static_cast<float>(c)); }

// Zero for a voxel that is not counted.
AG_INLINE Real class_weight(const float* weights, int classes, Real truth) {
  if (!weights) return one_unless(is_nan(truth));
  Real weight = 0.0F;
  for (int c = 0; c < classes; ++c) weight = select(truth == static_cast<float>(c), Real(weights[c]), weight);
  return weight;
}

template <class Io>
AG_INLINE void apply(const SumDice& op, int64_t voxel, Io& io) {
  auto output = io.row(op.output, voxel, 0);
  const int classes = op.output.channels;
  const Real truth = io.load(op.target, voxel);
  // The probabilities are worked out afresh, since a back end may hand over the logits themselves.
  Real largest = output.get(0);
  for (int c = 1; c < classes; ++c) largest = maximum(largest, output.get(c));
  Real sum = 0.0F;
  for (int c = 0; c < classes; ++c) sum = sum + exponential(output.get(c) - largest);
  const Real inverse = one_unless(is_nan(truth)) / sum;
  for (int c = 0; c < classes; ++c) {
    const Real probability = exponential(output.get(c) - largest) * inverse;
    const Real is_true = one_at(c, truth);
    io.add(1 + c * SumDice::kSums + SumDice::overlap, probability * is_true);
    io.add(1 + c * SumDice::kSums + SumDice::sizes, probability + is_true);
  }
  io.add(0, class_weight(op.class_weights, classes, truth));
}

// One class's part in the Dice loss, 1 - mean over foreground classes of (2 overlap + 1) / (sizes + 1).
//
// With a prior, the sums are pooled with those of typical samples that are predicted fairly well. A patch
// that holds little or none of a class then has an ordinary gradient for it, and not a huge one. The weight
// makes up for the sample's smaller part in the sums.
struct DicePart {
  float loss;
  float slope;       // by the class's probability at any counted voxel
  float true_slope;  // and further, at one that has the class
};

AG_INLINE DicePart dice_part(const Loss& op, int c) {
  if (c == op.background) return {0, 0, 0};
  const double* sums = op.dice_sums + 1 + c * SumDice::kSums;
  constexpr float kTypicalSamples = 2;
  constexpr float kTypicalDice = 0.75F;
  const float pooled = op.dice_prior ? 2 * kTypicalSamples * op.dice_prior[c] : 0;
  const float weight = op.dice_prior ? 1 + kTypicalSamples : 1;
  const float share = weight / static_cast<float>(op.output.channels - 1);
  const float inverse = 1 / (static_cast<float>(sums[SumDice::sizes]) + pooled + 1);
  const float dice = (2 * static_cast<float>(sums[SumDice::overlap]) + kTypicalDice * pooled + 1) * inverse;
  return {share * (1 - dice), share * dice * inverse, -2 * share * inverse};
}

struct Term {
  Real loss;
  Real slope;
};

// Of the true class's log probability; the slope multiplies (probability - is_true).
AG_INLINE Term log_term(const Loss& op, Real log_probability) {
  if (op.kind == LossKind::dice) return {0.0F, 0.0F};
  if (op.kind != LossKind::focal) return {0.0F - log_probability, 1.0F};
  const Real probability = exponential(log_probability);
  const Real missing = maximum(1.0F - probability, 1e-7F);
  const Real damping = exponential(logarithm(missing) * op.focal_gamma);
  return {0.0F - damping * log_probability,
          damping * (1.0F - probability * log_probability * op.focal_gamma / missing)};
}

// Dice belongs to the whole sample, so it is scaled by the summed weights that Accumulate will divide by.
template <class Row, class Io>
AG_INLINE void class_loss(const Loss& op, Row& logits, Real truth, Io& io) {
  const int classes = op.output.channels;
  Real true_logit = logits.get(0);
  for (int c = 1; c < classes; ++c) {
    true_logit = select(truth == static_cast<float>(c), logits.get(c), true_logit);
  }
  const Real weight = class_weight(op.class_weights, classes, truth);
  Term term = log_term(op, true_logit - softmax(logits, classes));

  Real mean_slope = 0.0F;
  Real dice_scale = 0.0F;
  if (op.dice_sums) {
    dice_scale = one_unless(is_nan(truth)) * static_cast<float>(op.dice_sums[0]);
    for (int c = 0; c < classes; ++c) {
      const DicePart part = dice_part(op, c);
      term.loss = term.loss + part.loss;
      mean_slope = fused(logits.get(c), fused(one_at(c, truth), part.true_slope, part.slope), mean_slope);
    }
  }
  for (int c = 0; c < classes; ++c) {
    Real gradient = weight * term.slope * (logits.get(c) - one_at(c, truth));
    if (op.dice_sums) {
      const DicePart part = dice_part(op, c);
      gradient = fused(dice_scale * logits.get(c),
                       fused(one_at(c, truth), part.true_slope, part.slope) - mean_slope, gradient);
    }
    logits.set(c, gradient);
  }
  io.add(Loss::total, weight * term.loss);
  io.add(Loss::terms, weight);
}

// The Poisson deviance. `mean` is the target's, and `truth` is measured from that. Near there, the prediction
// is the value itself, and the loss its squared error.
AG_INLINE Term poisson_term(Real value, Real truth, float mean) {
  const Real exponent = 0.0F - maximum(value * (-1 / mean), -kLargestExponent);
  const Real ratio = maximum(fused(truth, 1 / mean, 1.0F), 0.0F);
  const Real excess = exponential(exponent) - ratio;
  return {(excess - ratio * (exponent - logarithm(maximum(ratio, 1e-30F)))) * (2 * mean * mean),
          excess * (2 * mean)};
}

AG_INLINE Term element_term(const Loss& op, int channel, Real value, Real truth) {
  const Real error = value - truth;
  switch (op.kind) {
    case LossKind::mae: return {absolute(error), one_if(0.0F < error) - one_if(error < 0.0F)};
    case LossKind::huber: {
      const Real clipped =
          maximum(select(op.huber_delta < error, Real(op.huber_delta), error), -op.huber_delta);
      return {clipped * (error - clipped * 0.5F), clipped};
    }
    case LossKind::poisson:
      return poisson_term(value, truth, op.target_offset ? op.target_offset[channel] : 1);
    case LossKind::bce:
      return {maximum(value, 0.0F) - value * truth + logarithm(exponential(0.0F - absolute(value)) + 1.0F),
              sigmoid(value) - truth};
    default: return {error * error, error * 2.0F};
  }
}

template <class Row, class Io>
AG_INLINE void element_loss(const Loss& op, Row& values, const Row& target, Io& io) {
  Real total = 0.0F;
  Real terms = 0.0F;
  for (int c = 0; c < op.output.channels; ++c) {
    const Flags left_out = is_nan(target.get(c));
    const Term term = element_term(op, c, values.get(c), target.get(c));
    total = total + select(left_out, Real(0.0F), term.loss);
    const Real size = target.get(c) + (op.target_offset ? op.target_offset[c] : 0.0F);
    terms = terms + select(left_out, Real(0.0F), op.kind == LossKind::relative_l2 ? size * size : Real(1.0F));
    values.set(c, select(left_out, Real(0.0F), term.slope));
  }
  io.add(Loss::total, total);
  io.add(Loss::terms, terms);
}

template <class Io>
AG_INLINE void apply(const Loss& op, int64_t voxel, Io& io) {
  auto output = io.row(op.output, voxel, 0);
  if (head_of(op.kind) == Head::softmax) {
    class_loss(op, output, io.load(op.target, voxel), io);
  } else {
    element_loss(op, output, io.row(op.target, voxel, 1), io);
  }
  output.commit();
}
