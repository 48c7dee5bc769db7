// Gradient accumulation, clipping and PyTorch's optimiser rules, over the flat array of parameters.

template <class Io>
AG_INLINE void apply(const Accumulate& op, int64_t index, Io& io) {
  const double terms = op.loss_sums[Loss::terms];
  const double share = terms > 0 ? 1 / (terms * op.batch) : 0;
  const bool first = op.sample->opens_batch;
  if (index == 0) *op.loss = (first ? 0 : *op.loss) + op.loss_sums[Loss::total] * share;
  const Real earlier = first ? Real(0.0F) : io.load(op.gradient, index);
  const Real gradient = fused(io.load(op.sample_gradient, index), static_cast<float>(share), earlier);
  io.store(op.gradient, index, gradient);
  io.add(0, gradient * gradient);
}

template <class Io>
AG_INLINE Real sgd_direction(const Update& op, int64_t index, Real gradient, Io& io) {
  const Real velocity = fused(io.load(op.first_moment, index), op.rule.momentum, gradient);
  io.store(op.first_moment, index, velocity);
  return velocity;
}

template <class Io>
AG_INLINE Real adam_direction(const Update& op, int64_t index, Real gradient, Io& io) {
  const Real mean = io.load(op.first_moment, index);
  const Real square = io.load(op.second_moment, index);
  const Real new_mean = fused(gradient - mean, static_cast<float>(1 - kAdamBeta1), mean);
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
  if (index == 0)
    op.history[step.number % kLossHistory] = healthy ? *op.loss : std::numeric_limits<double>::quiet_NaN();
  if (!healthy) return;

  Real weight = io.load(op.weights, index);
  Real gradient = io.load(op.gradient, index);
  io.store(op.last_good, index, weight);
  const float length = std::sqrt(static_cast<float>(*op.squared_norm)) + 1e-6F;
  if (rule.clip > 0 && length > rule.clip) gradient = gradient * (rule.clip / length);
  if (rule.optimizer == Optimizer::adamw) {
    weight = weight * (1.0F - step.learning_rate * rule.weight_decay);
  } else {
    gradient = fused(weight, rule.weight_decay, gradient);
  }
  const Real direction = rule.optimizer == Optimizer::sgd ? sgd_direction(op, index, gradient, io)
                                                          : adam_direction(op, index, gradient, io);
  weight = fused(direction, -step.learning_rate, weight);
  io.store(op.weights, index, weight);
  if (op.average) {
    const Real average = io.load(op.average, index);
    io.store(op.average, index, fused(weight - average, step.average_share, average));
  }
}
