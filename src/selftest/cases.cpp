#include "selftest/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "compile/network.h"
#include "config/names.h"

namespace ag::selftest {
namespace {

int random_width(Random& random) {
  return random.chance(0.5) ? random.pick({1, 2, 3, 4, 8, 16, 32}) : 1 + random.below(50);
}

void draw_layers(ModelConfig& model, Random& random) {
  model.channels.assign(random.below(4), random_width(random));
  for (int& width : model.channels) {
    if (random.chance(0.3)) width = random_width(random);
  }
  model.dilation.resize(model.channels.size() + 1);
  for (int& dilation : model.dilation) dilation = random.pick({1, 1, 1, 2, 3, 6});
  for (Boundary& boundary : model.boundary) {
    boundary = random.chance(0.35) ? Boundary::periodic : Boundary::open;
  }
  model.activation = static_cast<Activation>(random.below(names(Activation{}).size()));
  model.residual = random.chance(0.5);
  model.bias = random.chance(0.8);
  model.dropout = random.chance(0.3) ? 0.25 : 0;
}

void draw_loss(Case& drawn, LossKind loss, Random& random) {
  DataConfig& data = drawn.config.data;
  TrainConfig& train = drawn.config.train;
  train.loss = loss;
  train.focal_gamma = random.pick({0.5, 2.0});
  train.huber_delta = random.pick({0.3, 1.0});
  train.class_weights = {};
  data = {};
  if (head_of(loss) != Head::softmax) return;
  drawn.outputs = std::max(drawn.outputs, 2);
  const bool weighted = traits_of(loss).takes_class_weights && random.chance(0.5);
  for (int c = 0; c < drawn.outputs; ++c) {
    data.classes.push_back(c);
    if (weighted) train.class_weights.values.push_back(random.pick({0.25, 1.0, 3.0}));
  }
  data.background = random.below(drawn.outputs);
}

LossKind random_loss(Random& random) { return static_cast<LossKind>(random.below(names(LossKind{}).size())); }

void draw_training(TrainConfig& train, Random& random) {
  train.optimizer = random.pick({Optimizer::adamw, Optimizer::adam, Optimizer::sgd, Optimizer::muon});
  train.learning_rate = 0.01;
  train.momentum = train.optimizer == Optimizer::sgd ? random.pick({0.0, 0.9}) : 0;
  train.weight_decay = random.pick({0.0, 0.1});
  train.clip = random.pick({0.0, 0.05, 100.0});
}

Case draw_case(Random& random) {
  Case drawn{.inputs = random_width(random),
             .outputs = random_width(random),
             .masked = random.chance(0.5),
             .seed = random.bits()};
  for (int& length : drawn.extent) length = random.pick({1, 2, 3, 4, 5, 7, 8, 11});
  draw_layers(drawn.config.model, random);
  draw_training(drawn.config.train, random);
  draw_loss(drawn, random_loss(random), random);
  return drawn;
}

// The plan saves and reuses different buffers for each of these.
void add_epilogue_cases(std::vector<Case>& cases, Random& random) {
  for (size_t activation = 0; activation < names(Activation{}).size(); ++activation) {
    for (const int options : {0, 1, 2, 3}) {
      ModelConfig& model = cases.emplace_back(draw_case(random)).config.model;
      const int width = random.pick({3, 8, 17});
      model.channels = {width, width, width, 5};
      model.dilation = {1};
      model.activation = static_cast<Activation>(activation);
      model.residual = options % 2 == 1;
      model.dropout = options / 2 == 1 ? 0.25 : 0;
    }
  }
}

void add_order_cases(std::vector<Case>& cases, Random& random) {
  for (const Weights weights : {Weights::shared, Weights::axis, Weights::direction}) {
    Case& drawn = cases.emplace_back(draw_case(random));
    drawn.inputs = 24;
    drawn.outputs = 2;
    draw_loss(drawn, LossKind::mse, random);
    ModelConfig& model = drawn.config.model;
    model.channels = {3, 17};
    model.dilation = {1, 1, 2};
    model.weights = weights;
    model.self = random.pick({SelfTerm::loop, SelfTerm::root});
    model.order = {Order::multiply};
  }
}

// What the planner adds to a V-cycle.
void draw_planned_parts(Case& drawn, Random& random) {
  ModelConfig& model = drawn.config.model;
  drawn.inputs = random.pick({1, 2, 3, 4, 11, 17});
  std::ranges::generate(model.stem, [&] { return random.pick({1, 2, 2}); });
  model.stage = random.pick({StageKind::plain, StageKind::plain, StageKind::residual});
  model.taps.resize(model.channels.size());
  if (model.depth == 1) model.cycles = random.pick({1, 2});
  for (std::string& axes : model.taps) axes = random.pick({"zyx", "yx", "yx", "zx", "zy", "y"});
  TrainConfig& train = drawn.config.train;
  for (int c = 0; c < drawn.outputs && traits_of(train.loss).has_dice_term; ++c)
    train.dice_prior.push_back(random.pick({0.0, 2.5, 40.0}));
}

// One for each loss.
void add_multigrid_cases(std::vector<Case>& cases, bool is_planned, Random& random) {
  for (size_t loss = 0; loss < names(LossKind{}).size(); ++loss) {
    Case& drawn = cases.emplace_back(draw_case(random));
    draw_loss(drawn, static_cast<LossKind>(loss), random);
    ModelConfig& model = drawn.config.model;
    model.architecture = Architecture::multigrid;
    model.weights = random.pick({Weights::shared, Weights::axis, Weights::direction, Weights::direction});
    model.self = random.pick({SelfTerm::loop, SelfTerm::root});
    model.norm = random.pick({Norm::symmetric, Norm::mean, Norm::none, Norm::none});
    model.dilation = {1};
    model.residual = false;
    model.depth = 1 + random.below(2);
    model.channels.resize(1 + (loss + 1) % 3);
    for (int& width : model.channels) width = random.pick({2, 3, 8, 16, 20});
    model.coarsening.resize(model.channels.size() - 1);
    for (Extent& factor : model.coarsening) {
      std::ranges::generate(factor, [&] { return random.pick({1, 2, 2}); });
    }
    if (is_planned) draw_planned_parts(drawn, random);
  }
}

// Among this many units, some rectifier would sit within rounding of its kink, so these use smooth
// activations.
Case large_case(Random& random, const Extent& extent, int inputs, const std::vector<int>& channels,
                int outputs) {
  Case drawn = draw_case(random);
  drawn.extent = extent;
  drawn.inputs = inputs;
  drawn.outputs = outputs;
  draw_loss(drawn, LossKind::cross_entropy_dice, random);
  ModelConfig& model = drawn.config.model;
  // The reference would take seconds to orthogonalise such widths.
  drawn.config.train.optimizer = Optimizer::adamw;
  model.channels = channels;
  model.dilation = {random.pick({1, 2})};
  model.activation = random.pick({Activation::tanh, Activation::gelu});
  return drawn;
}

}  // namespace

std::string Case::describe() const {
  return fmt::format("{} on {}{}, {}, {}", Network(config.model, inputs, outputs).describe(),
                     ag::describe(extent), masked ? " masked" : "", name_of(config.train.loss),
                     name_of(config.train.optimizer));
}

bool Case::has_kinks() const {
  return config.model.activation == Activation::relu || config.model.activation == Activation::leaky_relu;
}

Case Case::smoothed() const {
  Case smooth = *this;
  if (has_kinks()) smooth.config.model.activation = Activation::gelu;
  if (config.train.loss == LossKind::mae) smooth.config.train.loss = LossKind::huber;
  return smooth;
}

std::vector<Case> case_table(uint64_t seed, int rounds) {
  Random random{seed};
  std::vector<Case> cases;
  for (int round = 0; round < rounds; ++round) {
    for (const Weights weights : {Weights::shared, Weights::axis, Weights::direction}) {
      for (const SelfTerm self : {SelfTerm::none, SelfTerm::loop, SelfTerm::root}) {
        for (const Norm norm : {Norm::symmetric, Norm::mean, Norm::relation, Norm::none}) {
          ModelConfig& model = cases.emplace_back(draw_case(random)).config.model;
          model.weights = weights;
          model.self = self;
          model.norm = norm;
        }
      }
    }
    add_multigrid_cases(cases, false, random);
  }
  add_epilogue_cases(cases, random);
  cases.push_back(large_case(random, {5, 61, 37}, 3, {18}, 2));
  cases.push_back(large_case(random, {1, 1, 20011}, 1, {4, 4}, 3));
  cases.push_back(large_case(random, {3, 4, 9}, 70, {130, 64}, 100));
  add_order_cases(cases, random);
  for (int round = 0; round < rounds; ++round) add_multigrid_cases(cases, true, random);
  return cases;
}

}  // namespace ag::selftest
