#include "selftest/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "selftest/reference_tape.h"

namespace ag::reference {
namespace {

std::pair<double, double> activate(Activation kind, double x) {
  switch (kind) {
    case Activation::relu: return x > 0 ? std::pair(x, 1.0) : std::pair(0.0, 0.0);
    case Activation::leaky_relu: return x > 0 ? std::pair(x, 1.0) : std::pair(0.01 * x, 0.01);
    case Activation::tanh: return {std::tanh(x), 1 / std::pow(std::cosh(x), 2)};
    case Activation::gelu: {
      const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
      return {x * below, below + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi)};
    }
    default: return {x, 1};
  }
}

size_t matrix_count(const ModelConfig& model) {
  if (model.weights == Weights::shared) return model.self == SelfTerm::root ? 2 : 1;
  return (model.weights == Weights::axis ? 3 : 6) + (model.self == SelfTerm::none ? 0 : 1);
}

// Sets the output's gradient.
double mean_loss(const Problem& problem, Variable& output) {
  const Values& target = problem.target;
  const auto terms =
      static_cast<double>(std::ranges::count_if(target, [](double t) { return !std::isnan(t); }));
  const Values probabilities = softmax(output.value, problem.outputs);
  double loss = 0;
  for (size_t i = 0; i < output.value.size(); ++i) {
    const double truth = target[problem.loss == LossKind::mse ? i : i / output.channels];
    if (std::isnan(truth)) continue;
    if (problem.loss == LossKind::mse) {
      loss += std::pow(output.value[i] - truth, 2) / terms;
      output.gradient[i] = 2 * (output.value[i] - truth) / terms;
    } else {
      const bool is_true = static_cast<size_t>(truth) == i % output.channels;
      if (is_true) loss -= std::log(probabilities[i]) / terms;
      output.gradient[i] = (probabilities[i] - (is_true ? 1 : 0)) / terms;
    }
  }
  return loss;
}

class Solver {
 public:
  explicit Solver(const Problem& problem) : problem_(problem), model_(problem.model) {}

  Solution solve() {
    Variable& output = stack(tape_.constant(problem_.input, problem_.inputs));
    const double loss = mean_loss(problem_, output);
    tape_.rewind();
    for (const size_t frozen : frozen_) parameters_.gradient[frozen] = 0;
    return {output.value, loss, parameters_.gradient, nearest_kink_};
  }

 private:
  Variable& stack(Variable& input) {
    Variable* h = &input;
    const size_t hidden = model_.channels.size();
    for (size_t i = 0; i <= hidden; ++i) {
      const size_t outputs = i < hidden ? model_.channels[i] : problem_.outputs;
      const int dilation = model_.dilation[i % model_.dilation.size()];
      Variable& out =
          layer(*h, problem_.domain, dilation, outputs, i < hidden ? model_.activation : Activation::none);
      h = model_.residual && i > 0 && i < hidden && h->channels == outputs ? &tape_.add(*h, out) : &out;
    }
    return *h;
  }

  // Takes the next weights, bias and dropout factors in turn.
  Variable& layer(Variable& in, const Domain& domain, int dilation, size_t outputs, Activation activation) {
    const Values none;
    const Values& factors = problem_.dropout_factors.empty() ? none : problem_.dropout_factors[layers_++];
    Variable& dropped = factors.empty() ? in : tape_.map(in, [&](double x, size_t i) {
      return std::pair(x * factors[i], factors[i]);
    });
    const size_t bias = used_ + matrix_count(model_) * in.channels * outputs;
    Variable& sum =
        tape_.convolve(dropped, edges_of(model_, domain, dilation), parameters_, used_, bias, outputs);
    used_ = bias + outputs;
    for (size_t i = bias; i < used_ && !model_.bias; ++i) frozen_.push_back(i);
    const bool rectifier = activation == Activation::relu || activation == Activation::leaky_relu;
    return tape_.map(sum, [&](double x, size_t /*index*/) {
      if (rectifier && x != 0) nearest_kink_ = std::min(nearest_kink_, std::abs(x));
      return activate(activation, x);
    });
  }

  const Problem& problem_;
  const ModelConfig& model_;
  Tape tape_;
  Variable& parameters_ = tape_.constant(problem_.parameters, 1);
  std::vector<size_t> frozen_;
  size_t used_ = 0;
  size_t layers_ = 0;
  double nearest_kink_ = 1;
};

}  // namespace

Solution solve(const Problem& problem) { return Solver(problem).solve(); }

Values softmax(const Values& logits, int classes) {
  Values result = logits;
  for (auto row = result.begin(); row != result.end(); row += classes) {
    const double largest = *std::max_element(row, row + classes);
    std::transform(row, row + classes, row, [&](double logit) { return std::exp(logit - largest); });
    const double sum = std::accumulate(row, row + classes, 0.0);
    std::transform(row, row + classes, row, [&](double weight) { return weight / sum; });
  }
  return result;
}

void Optimiser::step(Values& parameters, const Values& gradient) {
  first_.resize(parameters.size());
  second_.resize(parameters.size());
  ++steps_;
  const double length =
      std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
  const double clipping = config_.clip > 0 ? std::min(1.0, config_.clip / (length + 1e-6)) : 1;
  const double rate = config_.learning_rate;
  for (size_t i = 0; i < parameters.size(); ++i) {
    double g = gradient[i] * clipping;
    if (config_.optimizer == Optimizer::adamw) {
      parameters[i] *= 1 - rate * config_.weight_decay;
    } else {
      g += config_.weight_decay * parameters[i];
    }
    if (config_.optimizer == Optimizer::sgd) {
      first_[i] = config_.momentum * first_[i] + g;
      parameters[i] -= rate * first_[i];
    } else {
      first_[i] = 0.9 * first_[i] + 0.1 * g;
      second_[i] = 0.999 * second_[i] + 0.001 * g * g;
      const double deviation = std::sqrt(second_[i] / (1 - std::pow(0.999, steps_)));
      parameters[i] -= rate * first_[i] / (1 - std::pow(0.9, steps_)) / (deviation + 1e-8);
    }
  }
}

}  // namespace ag::reference
