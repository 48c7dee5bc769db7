#include <algorithm>
#include <cmath>
#include <numeric>

#include "selftest/reference.h"

namespace ag::reference {
namespace {

// The loss of one value, and its slope.
std::pair<double, double> value_loss(const TrainConfig& train, double value, double truth, double mean) {
  const double error = value - truth;
  const double sign = error > 0 ? 1 : -1;
  const double delta = train.huber_delta;
  const double chance = 1 / (1 + std::exp(-value));
  switch (train.loss) {
    case LossKind::mae: return {std::abs(error), sign};
    case LossKind::huber:
      return std::abs(error) <= delta ? std::pair(error * error / 2, error)
                                      : std::pair(delta * (std::abs(error) - delta / 2), delta * sign);
    case LossKind::poisson: {
      const double actual = std::max(truth + mean, 0.0);
      const double predicted = mean * std::exp(std::min<double>(value / mean, kLargestExponent));
      const double deviance = predicted - actual + (actual > 0 ? actual * std::log(actual / predicted) : 0);
      return {2 * mean * deviance, 2 * (predicted - actual)};
    }
    case LossKind::bce: return {std::log1p(std::exp(truth == 1 ? -value : value)), chance - truth};
    default: return {error * error, 2 * error};
  }
}

double mean_value_loss(const Problem& problem, const Values& output, Values& gradient) {
  const auto terms = static_cast<double>(
      std::ranges::count_if(problem.target, [](double truth) { return !std::isnan(truth); }));
  double loss = 0;
  for (size_t i = 0; i < output.size(); ++i) {
    if (std::isnan(problem.target[i])) continue;
    const auto [term, slope] =
        value_loss(problem.train, output[i], problem.target[i],
                   problem.target_offset.empty() ? 1 : problem.target_offset[i % problem.outputs]);
    loss += term / terms;
    gradient[i] = slope / terms;
  }
  return loss;
}

double relative_error(const Problem& problem, const Values& output, Values& gradient) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < output.size(); ++i) {
    if (std::isnan(problem.target[i])) continue;
    const double offset = problem.target_offset.empty() ? 0 : problem.target_offset[i % problem.outputs];
    error = std::hypot(error, output[i] - problem.target[i]);
    size = std::hypot(size, problem.target[i] + offset);
  }
  if (error == 0 || size == 0) return 0;
  for (size_t i = 0; i < output.size(); ++i) {
    if (!std::isnan(problem.target[i])) gradient[i] = (output[i] - problem.target[i]) / error / size;
  }
  return error / size;
}

// These two add their slopes by the probabilities.
double log_loss(const Problem& problem, const Values& chances, Values& slopes) {
  const TrainConfig& train = problem.train;
  const double gamma = train.loss == LossKind::focal ? train.focal_gamma : 0;
  const auto weight_of = [&](double truth) {
    return std::isnan(truth)                    ? 0
           : train.class_weights.values.empty() ? 1
                                                : train.class_weights.values[static_cast<size_t>(truth)];
  };
  double weights = 0;
  for (const double truth : problem.target) weights += weight_of(truth);
  double loss = 0;
  for (size_t v = 0; v < problem.target.size(); ++v) {
    if (std::isnan(problem.target[v])) continue;
    const size_t i = v * problem.outputs + static_cast<size_t>(problem.target[v]);
    const double share = weight_of(problem.target[v]) / weights;
    const double missing = std::max(1 - chances[i], 1e-300);
    loss -= share * std::pow(missing, gamma) * std::log(chances[i]);
    slopes[i] += share * std::pow(missing, gamma) * (gamma / missing * std::log(chances[i]) - 1 / chances[i]);
  }
  return loss;
}

double dice_loss(const Problem& problem, const Values& chances, Values& slopes) {
  // As with every loss, a sample without a counted voxel has none, whatever the prior.
  if (std::ranges::all_of(problem.target, [](double truth) { return std::isnan(truth); })) return 0;
  const size_t classes = problem.outputs;
  const std::vector<double>& prior = problem.train.dice_prior;
  const double share = (prior.empty() ? 1 : 3) / static_cast<double>(classes - 1);
  double loss = 0;
  for (size_t c = 0; c < classes; ++c) {
    if (static_cast<int>(c) == problem.background) continue;
    const auto truth_at = [&](size_t v) { return problem.target[v] == static_cast<double>(c) ? 1.0 : 0.0; };
    double above = 1 + (prior.empty() ? 0 : 3 * prior[c]);
    double below = 1 + (prior.empty() ? 0 : 4 * prior[c]);
    for (size_t v = 0; v < problem.target.size(); ++v) {
      if (std::isnan(problem.target[v])) continue;
      above += 2 * truth_at(v) * chances[v * classes + c];
      below += truth_at(v) + chances[v * classes + c];
    }
    loss += share * (1 - above / below);
    for (size_t v = 0; v < problem.target.size(); ++v) {
      if (!std::isnan(problem.target[v])) {
        slopes[v * classes + c] -= share * (2 * truth_at(v) * below - above) / (below * below);
      }
    }
  }
  return loss;
}

bool is_exclusive(LossKind loss) {
  return loss == LossKind::cross_entropy || loss == LossKind::dice || loss == LossKind::cross_entropy_dice ||
         loss == LossKind::focal;
}

}  // namespace

Values decode(const Values& output, int channels, LossKind loss) {
  Values result = output;
  if (loss == LossKind::bce) {
    std::ranges::transform(output, result.begin(), [](double logit) { return 1 / (1 + std::exp(-logit)); });
  }
  for (auto row = result.begin(); is_exclusive(loss) && row != result.end(); row += channels) {
    const double largest = *std::max_element(row, row + channels);
    std::transform(row, row + channels, row, [&](double logit) { return std::exp(logit - largest); });
    const double sum = std::accumulate(row, row + channels, 0.0);
    std::transform(row, row + channels, row, [&](double weight) { return weight / sum; });
  }
  return result;
}

double mean_loss(const Problem& problem, const Values& output, Values& gradient) {
  const LossKind kind = problem.train.loss;
  if (kind == LossKind::relative_l2) return relative_error(problem, output, gradient);
  if (!is_exclusive(kind)) return mean_value_loss(problem, output, gradient);
  const Values chances = decode(output, problem.outputs, kind);
  Values slopes(chances.size());
  double loss = kind == LossKind::dice ? 0 : log_loss(problem, chances, slopes);
  if (kind == LossKind::dice || kind == LossKind::cross_entropy_dice) {
    loss += dice_loss(problem, chances, slopes);
  }
  for (size_t row = 0; row < chances.size(); row += problem.outputs) {
    const double mean = std::inner_product(&chances[row], &chances[row] + problem.outputs, &slopes[row], 0.0);
    for (size_t i = row; i < row + problem.outputs; ++i) gradient[i] = chances[i] * (slopes[i] - mean);
  }
  return loss;
}

}  // namespace ag::reference
