// Gradient accumulation, clipping and PyTorch's optimiser rules, over the flat array of parameters.

template <class Io>
AG_INLINE void apply(const AddGradients& op, int64_t index, Io& io) {
  io.store(op.sum, index, io.load(op.sum, index) + io.load(op.addend, index));
}

template <class Io>
AG_INLINE void apply(const Accumulate& op, int64_t index, Io& io) {
  const double total = op.loss_sums[Loss::total];
  const double terms = op.loss_sums[Loss::terms];
  // The slope of sqrt(total / terms) is 1 / (2 sqrt(total * terms)).
  const double divisor = op.takes_root ? 2 * std::sqrt(total * terms) : terms;
  const double share = divisor > 0 ? 1 / (divisor * op.batch) : 0;
  const bool first = op.sample->opens_batch;
  if (index == 0) *op.loss = (first ? 0 : *op.loss) + total * share * (op.takes_root ? 2 : 1);
  const Real earlier = first ? Real(0.0F) : io.load(op.gradient, index);
  const Real gradient = fused(io.load(op.sample_gradient, index), static_cast<float>(share), earlier);
  io.store(op.gradient, index, gradient);
  io.add(0, gradient * gradient);
}

AG_INLINE Real clipped(Real gradient, float clip, double squared_norm) {
  const float length = std::sqrt(static_cast<float>(squared_norm)) + 1e-6F;
  return clip > 0 && length > clip ? gradient * (clip / length) : gradient;
}

AG_INLINE Real moved_mean(Real mean, Real gradient) {
  return fused(gradient - mean, static_cast<float>(1 - kAdamBeta1), mean);
}

template <class Io>
AG_INLINE void apply(const Nesterov& op, int64_t index, Io& io) {
  const Real gradient = clipped(io.load(op.gradient, index), op.clip, *op.squared_norm);
  io.store(op.momentum, index, moved_mean(moved_mean(io.load(op.first_moment, index), gradient), gradient));
}

template <class Io>
AG_INLINE Real sgd_direction(const Update& op, int64_t index, Real gradient, Io& io) {
  const Real velocity = fused(io.load(op.first_moment, index), op.rule.momentum, gradient);
  io.store(op.first_moment, index, velocity);
  return velocity;
}

template <class Io>
AG_INLINE Real adam_direction(const Update& op, int64_t index, Real gradient, Io& io) {
  const Real square = io.load(op.second_moment, index);
  const Real new_mean = moved_mean(io.load(op.first_moment, index), gradient);
  const Real new_square = fused(gradient * gradient - square, static_cast<float>(1 - kAdamBeta2), square);
  io.store(op.first_moment, index, new_mean);
  io.store(op.second_moment, index, new_square);
  return new_mean / op.step->first_correction /
         (square_root(new_square / op.step->second_correction) + 1e-8F);
}

template <class Io>
AG_INLINE void apply(const Update& op, int64_t index, Io& io) {
  const Step& step = *op.step;
  const UpdateRule& rule = op.rule;
  const bool healthy =
      std::isfinite(*op.loss + *op.squared_norm + op.history[(step.number - 1) % kLossHistory]);
  if (index == 0) {
    op.history[step.number % kLossHistory] = healthy ? *op.loss : std::numeric_limits<double>::quiet_NaN();
  }
  if (!healthy) return;

  Real weight = io.load(op.weights, index);
  Real gradient = clipped(io.load(op.gradient, index), rule.clip, *op.squared_norm);
  io.store(op.last_good, index, weight);
  if (rule.optimizer == Optimizer::adamw || rule.optimizer == Optimizer::muon) {
    weight = weight * (1.0F - step.learning_rate * rule.weight_decay);
  } else {
    gradient = fused(weight, rule.weight_decay, gradient);
  }
  Real direction = rule.optimizer == Optimizer::sgd ? sgd_direction(op, index, gradient, io)
                                                    : adam_direction(op, index, gradient, io);
  if (op.orthogonal) {
    const Real orthogonal = io.load(op.orthogonal, index);
    direction = select(is_nan(orthogonal), direction, orthogonal);
  }
  weight = fused(direction, -step.learning_rate, weight);
  io.store(op.weights, index, weight);
  if (op.average) {
    const Real average = io.load(op.average, index);
    io.store(op.average, index, fused(weight - average, step.average_share, average));
  }
}
