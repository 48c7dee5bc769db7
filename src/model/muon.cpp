#include "model/muon.h"

#include <cmath>

namespace ag {
namespace {

constexpr int kIterations = 5;

// A step is x <- x (a + b g + c g^2), with g = x^T x.
constexpr float kConstant = 3.4445F;
constexpr float kLinear = -4.775F;
constexpr float kQuadratic = 2.0315F;

// The products for one layer, in the order in which they must run. `x` is used up.
std::vector<MatrixProduct> newton_schulz(float* x, float* direction, int rows, int columns,
                                         Workspace& workspace) {
  auto* gram = workspace.keep<float>(int64_t{3} * columns * columns);
  float* unit_gram = gram + columns * columns;
  float* polynomial = unit_gram + columns * columns;
  const MatrixProduct square{
      .rows = columns, .columns = columns, .depth = columns, .row_step = columns, .depth_step = 1};
  std::vector<MatrixProduct> products;
  static_assert(kIterations % 2 == 1, "the last result must land in `direction`");
  for (int i = 0; i < kIterations; ++i, std::swap(x, direction)) {
    // The first step also scales x to length 1, which the trace of its g tells.
    const bool first = i == 0;
    products.push_back({.result = gram,
                        .left = x,
                        .right = x,
                        .rows = columns,
                        .columns = columns,
                        .depth = rows,
                        .row_step = 1,
                        .depth_step = columns});
    if (first) {
      products.push_back({.result = unit_gram,
                          .rows = columns,
                          .columns = columns,
                          .addend = gram,
                          .addend_factor = 1,
                          .gram = gram});
    }
    MatrixProduct& terms = products.emplace_back(square);
    terms.result = polynomial;
    terms.left = terms.right = terms.addend = first ? unit_gram : gram;
    terms.factor = kQuadratic;
    terms.addend_factor = kLinear;
    terms.diagonal = kConstant;
    MatrixProduct& step = products.emplace_back(square);
    step.result = direction;
    step.left = x;
    step.right = polynomial;
    step.rows = rows;
    step.factor = i + 1 < kIterations ? 1 : 0.2F * std::sqrt(static_cast<float>(std::max(rows, columns)));
    step.gram = first ? gram : nullptr;
    step.by_root = true;
  }
  return products;
}

}  // namespace

Tensor add_muon(Runtime& runtime, const Update& update, std::vector<Operation>& operations) {
  const std::vector<Layer> layers = runtime.network().learning_layers();
  if (layers.size() <= 2) return {};
  const Nesterov nesterov{update.parameters, update.rule.clip,    update.squared_norm,
                          update.gradient,   update.first_moment, runtime.keep_parameters()};
  operations.emplace_back(nesterov);
  const Tensor directions = runtime.keep_parameters();
  runtime.write(directions, std::vector<float>(update.parameters, NAN));

  std::vector<std::vector<MatrixProduct>> rounds;
  for (const Layer& layer : std::span(layers).subspan(1, layers.size() - 2)) {
    const std::vector<MatrixProduct> products = newton_schulz(
        nesterov.momentum.floats() + layer.weight_offset, directions.floats() + layer.weight_offset,
        layer.matrices * layer.inputs, layer.outputs, runtime.workspace());
    rounds.resize(products.size());
    for (size_t round = 0; round < products.size(); ++round) rounds[round].push_back(products[round]);
  }
  for (const std::vector<MatrixProduct>& round : rounds) {
    auto* jobs = runtime.workspace().keep<MatrixProduct>(std::ssize(round));
    runtime.backend().upload(jobs, round.data(), std::span(round).size_bytes());
    Multiply multiply{jobs, static_cast<int>(round.size())};
    for (const MatrixProduct& job : round) multiply.flops += 2.0 * job.rows * job.columns * job.depth;
    operations.emplace_back(multiply);
  }
  return directions;
}

}  // namespace ag
