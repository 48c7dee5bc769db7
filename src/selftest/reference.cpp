#include "selftest/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "selftest/reference_tape.h"

namespace ag::reference {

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

namespace {

size_t matrix_count(const ModelConfig& model, size_t axes) {
  if (model.weights == Weights::shared) return model.self == SelfTerm::root ? 2 : 1;
  return (model.weights == Weights::axis ? axes : 2 * axes) + (model.self == SelfTerm::none ? 0 : 1);
}

class Solver {
 public:
  explicit Solver(const Problem& problem) : problem_(problem), model_(problem.model) {}

  Solution solve() {
    Variable& input = tape_.constant(problem_.input, problem_.inputs);
    Variable& output = model_.architecture == Architecture::gcn ? stack(input) : multigrid(input);
    const double loss = mean_loss(problem_, output.value, output.gradient);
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
          stencil(*h, problem_.domain, dilation, outputs, i < hidden ? model_.activation : Activation::none);
      h = model_.residual && i > 0 && i < hidden && h->channels == outputs ? &tape_.add(*h, out) : &out;
    }
    return *h;
  }

  Variable& multigrid(Variable& input) {
    const auto [cells, parents] = coarsened(problem_.domain, model_.stem);
    const auto children = static_cast<size_t>(voxel_count(model_.stem));
    // From each element of a voxel to its place in the voxel's cell.
    const auto folding = [&, &parents = parents](size_t channels) {
      std::vector<Edge> elements;
      for (const Edge& edge : parents) {
        const size_t place = edge.to * children + place_in_cell(problem_.domain, model_.stem, edge.from);
        for (size_t c = 0; c < channels; ++c)
          elements.push_back({edge.from * channels + c, place * channels + c});
      }
      return elements;
    };
    Variable& folded =
        tape_.move(input, folding(input.channels), cells.exists.size(), children * input.channels);
    const size_t width = model_.channels[0];
    Variable& first = children > 1 && folded.channels > width
                          ? pointwise(folded, cells, width, model_.activation)
                          : stencil(folded, cells, 1, width, model_.activation, taps_of(0));
    Variable* hidden = &first;
    for (int i = 0; i < model_.cycles.value_or(1); ++i) hidden = &cycle(*hidden, cells, 0);
    Variable& last = pointwise(*hidden, cells, children * problem_.outputs);
    std::vector<Edge> unfolding = folding(problem_.outputs);
    for (Edge& element : unfolding) std::swap(element.from, element.to);
    return tape_.move(last, unfolding, problem_.domain.exists.size(), problem_.outputs);
  }

  std::string taps_of(size_t level) const { return model_.taps.empty() ? "zyx" : model_.taps[level]; }

  Variable& cycle(Variable& in, const Domain& domain, size_t level) {
    Variable& fine = stage(in, domain, level);
    if (level + 1 == model_.channels.size()) return fine;
    auto [coarse, edges] = coarsened(domain, model_.coarsening[level]);
    Variable& widened =
        pointwise(tape_.carry(fine, edges, coarse.exists.size()), coarse, model_.channels[level + 1]);
    Variable& narrowed = pointwise(cycle(widened, coarse, level + 1), coarse, fine.channels);
    for (Edge& edge : edges) edge = {edge.to, edge.from, 0, 1};
    return stage(tape_.add(fine, tape_.carry(narrowed, edges, domain.exists.size())), domain, level);
  }

  Variable& stage(Variable& in, const Domain& domain, size_t level) {
    Variable* h = &in;
    for (int i = 0; i < model_.depth; ++i) {
      Variable& out = stencil(*h, domain, 1, h->channels, model_.activation, taps_of(level));
      h = model_.stage == StageKind::residual ? &tape_.add(*h, out) : &out;
    }
    return *h;
  }

  Variable& stencil(Variable& in, const Domain& domain, int dilation, size_t outputs, Activation activation,
                    const std::string& axes = "zyx") {
    return layer(in, edges_of(model_, domain, dilation, axes), matrix_count(model_, axes.size()), outputs,
                 activation);
  }

  Variable& pointwise(Variable& in, const Domain& domain, size_t outputs,
                      Activation activation = Activation::none) {
    std::vector<Edge> loops;
    for (size_t voxel = 0; voxel < domain.exists.size(); ++voxel) {
      if (domain.exists[voxel]) loops.push_back({voxel, voxel, 0, 1});
    }
    return layer(in, loops, 1, outputs, activation);
  }

  // Takes the next weights, bias and dropout factors in turn.
  Variable& layer(Variable& in, const std::vector<Edge>& edges, size_t matrices, size_t outputs,
                  Activation activation) {
    const Values none;
    const Values& factors = problem_.dropout_factors.empty() ? none : problem_.dropout_factors[layers_++];
    Variable& dropped = factors.empty() ? in : tape_.map(in, [&](double x, size_t i) {
      return std::pair(x * factors[i], factors[i]);
    });
    const size_t bias = used_ + matrices * in.channels * outputs;
    Variable& sum =
        tape_.convolve(dropped, edges, in.value.size() / in.channels, parameters_, used_, bias, outputs);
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

}  // namespace ag::reference
