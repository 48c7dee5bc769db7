#include "selftest/trial.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.h"
#include "compile/inference.h"
#include "compile/training.h"
#include "graph/nodes/drop.h"
#include "kernels/math/scalar.h"
#include "selftest/guarded_backend.h"

namespace ag::selftest {
namespace {

using reference::Values;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::vector<float> with_pitch(const Values& values, size_t channels) {
  const size_t pitch = pitch_of(static_cast<int>(channels));
  std::vector<float> padded(values.size() / channels * pitch);
  for (size_t i = 0; i < values.size(); ++i) {
    padded[i / channels * pitch + i % channels] = static_cast<float>(values[i]);
  }
  return padded;
}

template <class T>
Values as_values(const std::vector<T>& numbers) {
  return {numbers.begin(), numbers.end()};
}

double largest_magnitude(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// The tallies that follow from predictions.
Values tally(const reference::Problem& problem, const Values& predictions) {
  const size_t outputs = problem.outputs;
  const Head head = head_of(problem.train.loss);
  const size_t each = head == Head::softmax   ? outputs
                      : head == Head::sigmoid ? TallyLabels::kSums
                                              : size_t{SumErrors::kSums};
  Values sums(outputs * each);
  for (size_t i = 0; i < problem.target.size(); ++i) {
    const double truth = problem.target[i];
    if (std::isnan(truth)) continue;
    if (head == Head::softmax) {
      const double* row = &predictions[i * outputs];
      sums[static_cast<size_t>(truth) * each + (std::max_element(row, row + outputs) - row)] += 1;
    } else if (head == Head::sigmoid) {
      sums[i % outputs * each + (truth == 1 ? 2 : 0) + (predictions[i] > 0.5 ? 1 : 0)] += 1;
    } else {
      sums[i % outputs * each + SumErrors::squared] += std::pow(predictions[i] - truth, 2);
      sums[i % outputs * each + SumErrors::absolute] += std::abs(predictions[i] - truth);
    }
  }
  return sums;
}

// Checks that need no reference solution report their relative error under a name that starts with this.
constexpr std::string_view kResidual = "error of ";

void add_residual(Results& results, std::string_view name, const Values& actual, const Values& expected) {
  Values& errors = results[fmt::format("{}{}", kResidual, name)];
  const double scale = std::max(largest_magnitude(expected), 1e-30);
  for (size_t i = 0; i < actual.size(); ++i) errors.push_back((actual[i] - expected[i]) / scale);
}

}  // namespace

Trial::Trial(Case tried, Element element)
    : case_(std::move(tried)), network_(case_.config.model, case_.inputs, case_.outputs) {
  constexpr uint64_t kMostAttempts = 100;
  uint64_t attempt = 0;
  do {
    draw_data(attempt++);
    draw_dropout();
  } while (attempt < kMostAttempts && !is_well_posed(element));
}

// Within rounding of a rectifier's kink, either slope is right. And where a narrow, deep network's gradient
// is what is left of cancelling terms, merely rounding its weights and input to bf16 moves the reference's
// own answer.
bool Trial::is_well_posed(Element element) const {
  if (case_.has_kinks() && reference::solve(problem_).nearest_kink < 1e-5) return false;
  if (element == Element::fp32) return true;
  reference::Problem rounded = problem_;
  for (Values* values : {&rounded.parameters, &rounded.input}) {
    for (double& value : *values) {
      value =
          std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + 0x8000U) & 0xFFFF0000U);
    }
  }
  return compare(expected_of(rounded), expected(), element, 0.25).empty();
}

void Trial::draw_data(uint64_t attempt) {
  Random random{case_.seed, attempt};
  const auto normal = [&](double deviation) {
    return static_cast<double>(static_cast<float>(deviation * random.normal()));
  };
  problem_ = {.model = case_.config.model,
              .train = case_.config.train,
              .background = case_.config.data.background_index(),
              .domain = {.extent = case_.extent},
              .inputs = case_.inputs,
              .outputs = case_.outputs,
              .parameters = as_values(network_.initial_parameters(random.bits()))};
  for (const Layer& layer : network_.layers()) {
    if (problem_.model.bias) {
      std::generate_n(problem_.parameters.begin() + layer.bias_offset(), layer.outputs,
                      [&] { return normal(0.3); });
    }
  }
  const Head head = case_.config.head();
  for (int c = 0; problem_.train.loss >= LossKind::relative_l2 && c < case_.outputs; ++c)
    problem_.target_offset.push_back(random.pick({1.5, 3.0, 5.0}));
  for (int64_t voxel = 0; voxel < voxel_count(case_.extent); ++voxel) {
    const bool exists = !case_.masked || random.chance(0.7);
    problem_.domain.exists.push_back(exists);
    for (int c = 0; c < case_.inputs; ++c) problem_.input.push_back(exists ? normal(1) : 0);
    for (int c = 0; c < target_channels(head, case_.outputs); ++c) {
      const double truth =
          head == Head::linear ? normal(1) : random.below(head == Head::softmax ? case_.outputs : 2);
      problem_.target.push_back(exists && random.chance(0.9) ? truth : kNan);
    }
  }
}

// Which elements are dropped is data to the reference. Their statistics have a test of their own.
void Trial::draw_dropout() {
  const auto grids = network_.grids({.extent = case_.extent}, {});
  const Graph& graph = network_.graph();
  for (const Node& node : graph.nodes) {
    if (!node.kind->weights()) continue;
    Values& factors = problem_.dropout_factors.emplace_back();
    const Node& input = graph[node.inputs[0]];
    const auto* drop = input.as<nodes::Drop>();
    if (!drop) continue;
    const Dropout dropout{&case_.seed, drop->stream, drop->rate};
    const int64_t voxels = grids[network_.grid_table().whole(input.shape.level)].voxels();
    for (int64_t voxel = 0; voxel < voxels; ++voxel) {
      for (int c = 0; c < input.shape.channels; ++c) {
        factors.push_back(scalar::dropout_factor(dropout, voxel * pitch_of(input.shape.channels) + c));
      }
    }
  }
}

void Trial::add_gradients(Results& results, const Values& gradient) const {
  for (size_t i = 0; const Layer& layer : network_.layers()) {
    results[fmt::format("gradient of layer {}", i++)] =
        Values(gradient.begin() + layer.weight_offset, gradient.begin() + layer.end_offset());
  }
}

Results Trial::expected() const { return expected_of(problem_); }

Results Trial::expected_of(const reference::Problem& problem) const {
  const reference::Solution solution = reference::solve(problem);
  reference::Problem without_dropout = problem;
  without_dropout.dropout_factors.clear();
  Values output = problem_.model.dropout > 0 ? reference::solve(without_dropout).output : solution.output;
  output = reference::decode(output, case_.outputs, problem_.train.loss);
  for (size_t i = 0; i < output.size(); ++i) {
    output[i] = problem_.domain.exists[i / case_.outputs] ? output[i] : 0;
  }
  Results results{{"predictions", output}, {"loss", {solution.loss}}};
  add_gradients(results, solution.gradient);
  return results;
}

void Trial::run_inference(Runtime& runtime, const Sample& sample, Results& results) const {
  const Head head = case_.config.head();
  const auto voxels = static_cast<size_t>(sample.grid().voxels());
  // Room to spare, as when a plan serves volumes of several sizes.
  const Capacity capacity = network_.capacity(std::array{case_.extent, Extent{5, 5, 5}});
  Prediction prediction(runtime, capacity, {head});
  prediction.run(sample);
  Values& predictions = results["predictions"] = Values(voxels * case_.outputs);
  for (int c = 0; c < case_.outputs; ++c) {
    const std::span<const float> plane = prediction.plane(c);
    for (size_t v = 0; v < voxels; ++v) {
      predictions[v * case_.outputs + c] = problem_.domain.exists[v] ? plane[v] : 0;
    }
  }
  add_residual(results, "scores", Scoring(runtime, capacity, head, runtime.weights()).run(sample),
               tally(problem_, predictions));
}

void Trial::run_training(Runtime& runtime, const Sample& sample, Results& results) const {
  const TrainConfig& config = case_.config.train;
  Training training(runtime, network_.capacity({&case_.extent, 1}), case_.config, problem_.target_offset);
  training.start(with_pitch(problem_.parameters, 1));
  // Adam turns the rounding of a tiny gradient into a whole step, so the reference is given the same
  // gradients.
  std::vector<reference::Block> hidden;
  for (const Layer& layer : network_.layers()) {
    if (layer.weight_offset == 0 || layer.end_offset() == network_.parameter_count()) continue;
    hidden.push_back({static_cast<size_t>(layer.weight_offset),
                      static_cast<size_t>(layer.matrices) * layer.inputs,
                      static_cast<size_t>(layer.outputs)});
  }
  reference::Optimiser optimiser(config, hidden);
  Values updated = problem_.parameters;
  for (int step = 0; step < 2; ++step) {
    training.add_sample(sample);
    const Values gradient = as_values(runtime.read(training.gradient()));
    if (step == 0) add_gradients(results, gradient);
    optimiser.step(updated, gradient);
    training.update(config.learning_rate);
  }
  results["loss"] = {training.take_losses().front()};
  add_residual(results, "updated weights", as_values(runtime.read(runtime.weights())), updated);
}

Results Trial::run(Backend& backend, Element element) const {
  GuardedBackend guarded(backend);
  const size_t target_channels = problem_.target.size() / problem_.domain.exists.size();
  const std::vector<uint8_t> exists(problem_.domain.exists.begin(), problem_.domain.exists.end());
  const VolumeView view{guarded.copy_of(with_pitch(problem_.input, case_.inputs)),
                        guarded.copy_of(with_pitch(problem_.target, target_channels)),
                        case_.masked ? guarded.copy_of(exists) : nullptr, case_.extent};
  Sample sample{.volume = view,
                .grids = {Grid{case_.extent, problem_.model.periodic(), case_.masked}},
                .counted = {.extent = case_.extent}};
  sample.random_key = case_.seed;

  Results results;
  Runtime runtime(guarded, network_, element);
  runtime.write(runtime.weights(), with_pitch(problem_.parameters, 1));
  run_inference(runtime, sample, results);
  run_training(runtime, sample, results);
  add_residual(results, "guard bytes", {guarded.intact() ? 1.0 : 0.0}, {1.0});
  return results;
}

std::string compare(const Results& actual, const Results& expected, Element element, double slack) {
  constexpr double kFp32Tolerance = 2e-5;
  constexpr double kBf16Tolerance = 6e-2;
  for (const auto& [name, values] : actual) {
    const bool residual = name.starts_with(kResidual);
    const Values wanted = residual ? Values(values.size()) : expected.at(name);
    const double tolerance = residual || element == Element::fp32 ? kFp32Tolerance : kBf16Tolerance;
    // Every input is near 1, so a tiny result is what is left after larger terms have cancelled.
    const double allowed = slack * tolerance * (residual ? 1 : std::max(largest_magnitude(wanted), 1e-2));
    for (size_t i = 0; i < values.size(); ++i) {
      if (!(std::abs(values[i] - wanted[i]) <= allowed)) {
        return fmt::format("{}: element {} is {:.7g}, not {:.7g} within {:.2g}", name, i, values[i],
                           wanted[i], allowed);
      }
    }
  }
  return {};
}

}  // namespace ag::selftest
