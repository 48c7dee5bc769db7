#include "compile/muon.h"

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

MatrixProduct transposition(const float* from, float* to, int rows, int columns) {
  return {.result = to, .left = from, .rows = columns, .columns = rows, .row_step = 1, .depth_step = columns};
}

// A wide matrix is transposed for the iteration, whose cost grows with the square of the columns.
std::vector<MatrixProduct> orthogonalisation(float* x, float* direction, int rows, int columns,
                                             Workspace& workspace) {
  if (rows >= columns) return newton_schulz(x, direction, rows, columns, workspace);
  std::vector<MatrixProduct> products = newton_schulz(direction, x, columns, rows, workspace);
  products.insert(products.begin(), transposition(x, direction, rows, columns));
  products.push_back(transposition(x, direction, columns, rows));
  return products;
}

// All but those that read an input or write an output.
std::vector<Layer> hidden_layers(const Graph& graph) {
  std::vector<Layer> layers = graph.layers;
  const auto is_input = [&](NodeId id) { return std::ranges::count(graph.inputs, graph.origin_of(id)) > 0; };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Layer* used = graph[id].kind->weights();
    if (!used) continue;
    if (std::ranges::any_of(graph[id].inputs, is_input) || graph.is_outer(id)) {
      std::erase_if(layers, [&](const Layer& layer) { return layer.weight_offset == used->weight_offset; });
    }
  }
  return layers;
}

}  // namespace

Tensor add_muon(OperationList& list, const Update& update) {
  Runtime& runtime = list.runtime();
  const std::vector<Layer> layers = hidden_layers(runtime.network().graph());
  if (layers.empty()) return {};
  const Nesterov nesterov{update.parameters, update.rule.clip,    update.squared_norm,
                          update.gradient,   update.first_moment, runtime.keep_parameters()};
  list.add_over_parameters(nesterov);
  const Tensor directions = runtime.keep_parameters();
  runtime.write(directions, std::vector<float>(update.parameters, NAN));

  std::vector<std::vector<MatrixProduct>> rounds;
  for (const Layer& layer : layers) {
    const std::vector<MatrixProduct> products = orthogonalisation(
        nesterov.momentum.floats() + layer.weight_offset, directions.floats() + layer.weight_offset,
        layer.matrices * layer.inputs, layer.outputs, runtime.workspace());
    rounds.resize(std::max(rounds.size(), products.size()));
    for (size_t round = 0; round < products.size(); ++round) rounds[round].push_back(products[round]);
  }
  for (const std::vector<MatrixProduct>& round : rounds) {
    Multiply multiply{runtime.workspace().keep_copy<MatrixProduct>(round), static_cast<int>(round.size())};
    for (const MatrixProduct& job : round) multiply.flops += 2.0 * job.rows * job.columns * job.depth;
    list.add_over_parameters(multiply);
  }
  return directions;
}

}  // namespace ag
