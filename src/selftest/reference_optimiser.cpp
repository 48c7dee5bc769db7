#include <cmath>
#include <numeric>

#include "selftest/reference.h"

namespace ag::reference {
namespace {

double length_of(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// x @ square, for any number of rows.
Values times(const Values& x, const Values& square, size_t columns) {
  Values product(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t c = 0; c < columns; ++c) {
      product[i / columns * columns + c] += x[i] * square[i % columns * columns + c];
    }
  }
  return product;
}

Values orthogonalised(Values x, size_t columns) {
  const double length = length_of(x) + 1e-15;
  for (double& value : x) value /= length;
  for (int step = 0; step < 5; ++step) {
    Values gram(columns * columns);
    for (size_t i = 0; i < x.size(); ++i) {
      for (size_t c = 0; c < columns; ++c) {
        gram[i % columns * columns + c] += x[i] * x[i / columns * columns + c];
      }
    }
    const Values cubic = times(x, gram, columns);
    const Values quintic = times(cubic, gram, columns);
    for (size_t i = 0; i < x.size(); ++i) x[i] = 3.4445 * x[i] - 4.775 * cubic[i] + 2.0315 * quintic[i];
  }
  return x;
}

}  // namespace

void Optimiser::step(Values& parameters, const Values& gradient) {
  first_.resize(parameters.size());
  second_.resize(parameters.size());
  ++steps_;
  const double clipping = config_.clip > 0 ? std::min(1.0, config_.clip / (length_of(gradient) + 1e-6)) : 1;
  const bool decoupled = config_.optimizer == Optimizer::adamw || config_.optimizer == Optimizer::muon;
  Values direction(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const double g = gradient[i] * clipping + (decoupled ? 0 : config_.weight_decay * parameters[i]);
    if (config_.optimizer == Optimizer::sgd) {
      direction[i] = first_[i] = config_.momentum * first_[i] + g;
    } else {
      first_[i] = 0.9 * first_[i] + 0.1 * g;
      second_[i] = 0.999 * second_[i] + 0.001 * g * g;
      direction[i] = first_[i] / (1 - std::pow(0.9, steps_)) /
                     (std::sqrt(second_[i] / (1 - std::pow(0.999, steps_))) + 1e-8);
    }
  }
  for (const Block& block : config_.optimizer == Optimizer::muon ? hidden_ : std::vector<Block>()) {
    Values momentum(block.rows * block.columns);
    for (size_t i = 0; i < momentum.size(); ++i) {
      momentum[i] = 0.9 * first_[block.offset + i] + 0.1 * gradient[block.offset + i] * clipping;
    }
    momentum = orthogonalised(momentum, block.columns);
    for (size_t i = 0; i < momentum.size(); ++i) {
      direction[block.offset + i] = 0.2 * std::sqrt(std::max(block.rows, block.columns)) * momentum[i];
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] -=
        config_.learning_rate * (direction[i] + (decoupled ? config_.weight_decay * parameters[i] : 0));
  }
}

}  // namespace ag::reference
