#include "compile/muon.h"

#include <cmath>

namespace ag {
namespace {

// Newton and Schulz's step is x <- x p, with p = a + b g + c g^2 and g = x^T x.
constexpr float kConstant = 3.4445F;
constexpr float kLinear = -4.775F;
constexpr float kQuadratic = 2.0315F;

// The products that orthogonalise one matrix, in the order in which they must run.
//
// A layer's x has several times as many rows as columns, so most steps avoid it: the next g is p g p, and x
// is multiplied once by the product of the steps' p.
class NewtonSchulz {
 public:
  NewtonSchulz(const float* x, float* direction, int rows, int columns, Workspace& workspace)
      : rows_(rows), columns_(columns) {
    for (float** square : {&unscaled_gram_, &gram_, &polynomial_, &all_steps_, &spare_})
      *square = workspace.keep<float>(int64_t{columns} * columns);
    // Each step magnifies the rounding errors of g twelvefold, so it is worked out afresh on the way.
    auto* halfway = workspace.keep<float>(int64_t{rows} * columns);
    add_steps(x, halfway, 3, true);
    add_steps(halfway, direction, 2, false);
    products_.back().factor = 0.2F * std::sqrt(static_cast<float>(rows));
  }

  const std::vector<MatrixProduct>& products() const { return products_; }

 private:
  // `normalises` first scales x to length 1, which the trace of its g tells.
  void add_steps(const float* x, float* result, int steps, bool normalises) {
    add_gram(normalises ? unscaled_gram_ : gram_, x);
    if (normalises) {
      products_.push_back({.result = gram_,
                           .rows = columns_,
                           .columns = columns_,
                           .addend = unscaled_gram_,
                           .addend_factor = 1,
                           .gram = unscaled_gram_});
    }
    add_polynomial(all_steps_);
    for (int step = 1; step < steps; ++step) {
      const float* latest = step == 1 ? all_steps_ : polynomial_;
      add_product(spare_, gram_, latest);
      add_product(gram_, latest, spare_);
      add_polynomial(polynomial_);
      add_product(spare_, all_steps_, polynomial_);
      std::swap(all_steps_, spare_);
    }
    MatrixProduct& last = add_product(result, x, all_steps_);
    last.rows = rows_;
    last.gram = normalises ? unscaled_gram_ : nullptr;
    last.by_root = true;
  }

  // Of square matrices, unless the caller changes that.
  MatrixProduct& add_product(float* result, const float* left, const float* right) {
    return products_.emplace_back(MatrixProduct{.result = result,
                                                .left = left,
                                                .right = right,
                                                .rows = columns_,
                                                .columns = columns_,
                                                .depth = columns_,
                                                .row_step = columns_,
                                                .depth_step = 1});
  }

  void add_gram(float* result, const float* x) {
    MatrixProduct& gram = add_product(result, x, x);
    gram.depth = rows_;
    std::swap(gram.row_step, gram.depth_step);
  }

  void add_polynomial(float* result) {
    MatrixProduct& terms = add_product(result, gram_, gram_);
    terms.factor = kQuadratic;
    terms.addend = gram_;
    terms.addend_factor = kLinear;
    terms.diagonal = kConstant;
  }

  int rows_;
  int columns_;
  float* unscaled_gram_ = nullptr;
  float* gram_ = nullptr;
  float* polynomial_ = nullptr;
  float* all_steps_ = nullptr;
  float* spare_ = nullptr;
  std::vector<MatrixProduct> products_;
};

MatrixProduct transposition(const float* from, float* to, int rows, int columns) {
  return {.result = to, .left = from, .rows = columns, .columns = rows, .row_step = 1, .depth_step = columns};
}

// A wide matrix is transposed for the iteration, whose cost grows with the square of the columns.
std::vector<MatrixProduct> orthogonalisation(float* x, float* direction, int rows, int columns,
                                             Workspace& workspace) {
  if (rows >= columns) return NewtonSchulz(x, direction, rows, columns, workspace).products();
  std::vector<MatrixProduct> products = NewtonSchulz(direction, x, columns, rows, workspace).products();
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
