// Graphs that no config asks for, against the float64 reference.
#include <fmt/ranges.h>

#include "compile/plan.h"
#include "selftest/guarded_backend.h"
#include "selftest/trial.h"
#include "support.h"
#include "twin.h"

namespace ag::test {
namespace {

using reference::Values;
using selftest::Results;

struct Samples {
  Extent extent{5, 4, 7};  // of each
  int batch = 1;
  bool masked = true;
  bool exact_in_bf16 = true;  // such values may cancel exactly, which puts a rectifier on its kink
};

std::vector<Tensor*> tensors_of(std::vector<Plan::Output>& outputs) {
  std::vector<Tensor*> tensors(outputs.size());
  std::ranges::transform(outputs, tensors.begin(), [](Plan::Output& output) { return &output.values; });
  return tensors;
}

// A twin with random data. Values are (sample, voxel, channel), and zero where the voxel does not exist.
class GraphTrial {
 public:
  GraphTrial(const Twin& twin, const Samples& samples, Random& random)
      : twin_(twin), graph_(twin.graph), samples_(samples), network_(twin.model, twin.graph) {
    parameters_ = network_.initial_parameters(random.bits());
    for (const Layer& layer : graph_.layers) {
      std::generate_n(parameters_.begin() + layer.bias_offset(), layer.outputs,
                      [&] { return 0.3 * random.normal(); });
    }
    for (int sample = 0; sample < samples.batch; ++sample) {
      std::vector<reference::Domain>& levels = domains_.emplace_back(1, reference::Domain{samples.extent});
      for (int64_t v = 0; v < voxel_count(samples.extent); ++v) {
        levels[0].exists.push_back(!samples.masked || random.chance(0.8));
      }
      for (const Extent& factor : twin.model.coarsening) {
        levels.push_back(reference::coarsened(levels.back(), factor).first);
      }
    }
    const double steps = samples.exact_in_bf16 ? 0x1p5 : 0x1p20;
    const auto draw = [&](NodeId id) {
      Values values(exists(id).size() * graph_[id].shape.channels);
      std::ranges::generate(values, [&] { return std::round(steps * random.normal()) / steps; });
      return masked(id, values);
    };
    std::ranges::transform(graph_.inputs, std::back_inserter(inputs_), draw);
    std::ranges::transform(graph_.outputs, std::back_inserter(output_gradients_), draw);
  }

  void check_training(Backend& backend, Element element) const {
    selftest::GuardedBackend guarded(backend);
    Runtime runtime(guarded, network_, element);
    Plan plan(runtime, network_.capacity({&samples_.extent, 1}, samples_.batch), runtime.weights(),
              Purpose::training_with_input_gradients);
    const std::vector<Tensor> inputs = load(plan, guarded, {.extent = stacked()});
    std::vector<Tensor> gradients;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      gradients.push_back(to_tensor(guarded, graph_.outputs[i], output_gradients_[i], Element::fp32));
    }
    std::vector<Plan::Output> outputs = plan.forward(inputs);
    const Tensor parameter_gradient = runtime.keep_parameters();
    std::vector<Tensor> input_gradients = plan.backward(gradients, parameter_gradient);
    std::vector<Tensor*> wanted = tensors_of(outputs);
    for (Tensor& gradient : input_gradients) wanted.push_back(&gradient);
    const Program program = plan.compile(wanted);
    // Twice, since nothing may be left over from an earlier run.
    program();
    program();

    Results results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      results[fmt::format("output {}", i)] = read(runtime, graph_.outputs[i], outputs[i].values);
      CHECK(read(runtime, graph_.outputs[i], gradients[i]) == output_gradients_[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      results[fmt::format("gradient of input {}", i)] = read(runtime, graph_.inputs[i], input_gradients[i]);
      CHECK(read(runtime, graph_.inputs[i], inputs[i]) == inputs_[i]);
    }
    const std::vector<float> gradient = runtime.read(parameter_gradient);
    if (!gradient.empty()) results["gradient of the parameters"] = {gradient.begin(), gradient.end()};
    CHECK(selftest::compare(results, expected(kRandomKey), element) == "");
    CHECK(guarded.intact());
  }

  // Each head, where it lies over the box.
  void check_trimmed(Backend& backend, const Box& box) const {
    selftest::GuardedBackend guarded(backend);
    Runtime runtime(guarded, network_, Element::fp32);
    Plan plan(runtime, capacity_of(network_.grids(finest_grid(), box)), runtime.weights(),
              Purpose::trimmed_inference);
    std::vector<Plan::Output> outputs = plan.forward(load(plan, guarded, box));
    plan.compile(tensors_of(outputs))();

    const Results reference = expected(0);
    Results results = reference;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Grid& grid = runtime.grid(outputs[i].grid);
      const Tensor& tensor = outputs[i].values;
      const Values computed = download(runtime, tensor, grid.voxels());
      Extent whole = domains_[0][graph_[graph_.outputs[i]].shape.level].extent;
      whole[0] *= samples_.batch;
      Box place = grid.counted;
      for (int axis = 0; axis < 3; ++axis) place.origin[axis] += grid.origin[axis];
      Values& values = results[fmt::format("output {}", i)];
      copy_box(computed.data(), grid.extent, grid.counted, values.data(), whole, place.origin,
               tensor.channels);
      values = masked(graph_.outputs[i], values);
    }
    CHECK(selftest::compare(results, reference, Element::fp32) == "");
    CHECK(guarded.intact());
  }

 private:
  static constexpr uint64_t kRandomKey = 7;

  Extent stacked() const {
    return {samples_.extent[0] * samples_.batch, samples_.extent[1], samples_.extent[2]};
  }

  Grid finest_grid() const {
    return {.extent = stacked(),
            .periodic = twin_.model.periodic(),
            .masked = samples_.masked,
            .batch = samples_.batch};
  }

  std::vector<uint8_t> exists(NodeId id) const {
    std::vector<uint8_t> all;
    for (const auto& levels : domains_) {
      const std::vector<bool>& own = levels[graph_[id].shape.level].exists;
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  Values masked(NodeId id, Values values) const {
    const std::vector<uint8_t> mask = exists(id);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = mask[i / graph_[id].shape.channels] ? values[i] : 0;
    return values;
  }

  // In memory that is not the plan's.
  Tensor to_tensor(selftest::GuardedBackend& backend, NodeId id, const Values& values,
                   Element element) const {
    const int channels = graph_[id].shape.channels;
    Tensor tensor{nullptr, channels, pitch_of(channels), element};
    const size_t halves = element == Element::fp32 ? 2 : 1;
    std::vector<uint16_t> bits(padded_count(std::ssize(values) / channels) * tensor.pitch * halves);
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t index = i / channels * tensor.pitch + i % channels;
      const auto whole = std::bit_cast<uint32_t>(static_cast<float>(values[i]));
      bits[index * halves] = whole & 0xFFFFU;
      bits[(index + 1) * halves - 1] = whole >> 16U;  // which is all of a bf16
    }
    tensor.data = const_cast<uint16_t*>(backend.copy_of(bits));
    return tensor;
  }

  static Values download(const Runtime& runtime, const Tensor& tensor, int64_t voxels) {
    const int64_t halves = tensor.element == Element::fp32 ? 2 : 1;
    const auto bits =
        runtime.download(static_cast<const uint16_t*>(tensor.data), voxels * tensor.pitch * halves);
    Values values;
    for (int64_t i = 0; i < voxels * tensor.channels; ++i) {
      const uint16_t* element = &bits[(i / tensor.channels * tensor.pitch + i % tensor.channels) * halves];
      values.push_back(
          std::bit_cast<float>(uint32_t{element[halves - 1]} << 16U | (halves == 2 ? element[0] : 0U)));
    }
    return values;
  }

  Values read(const Runtime& runtime, NodeId id, const Tensor& tensor) const {
    return masked(id, download(runtime, tensor, std::ssize(exists(id))));
  }

  std::vector<Tensor> load(Plan& plan, selftest::GuardedBackend& backend, const Box& counted) const {
    Runtime& runtime = plan.runtime();
    runtime.write(runtime.weights(), parameters_);
    runtime.set_sample({.grids = {finest_grid()}, .counted = counted, .random_key = kRandomKey});
    plan.geometry().set_mask(backend.copy_of(exists(graph_.inputs[0])));
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      tensors.push_back(to_tensor(backend, graph_.inputs[i], inputs_[i], runtime.element()));
    }
    return tensors;
  }

  // The reference takes the samples of a batch one by one.
  Results expected(uint64_t random_key) const {
    Results results;
    Values parameter_gradient(parameters_.size());
    for (int sample = 0; sample < samples_.batch; ++sample) {
      const auto own_part = [&](const Values& all) {
        const auto size = std::ssize(all) / samples_.batch;
        return Values(all.begin() + sample * size, all.begin() + (sample + 1) * size);
      };
      const auto append = [&](const std::string& name, const Values& values) {
        results[name].insert(results[name].end(), values.begin(), values.end());
      };
      Twin::Run run{.domains = domains_[sample], .random_key = random_key, .sample = sample};
      run.values.resize(graph_.nodes.size());
      run.parameters = &run.tape.constant({parameters_.begin(), parameters_.end()}, 1);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        run.values[graph_.inputs[i]] =
            &run.tape.constant(own_part(inputs_[i]), graph_[graph_.inputs[i]].shape.channels);
      }
      twin_.evaluate(run);
      for (size_t i = 0; i < graph_.outputs.size(); ++i) {
        reference::Variable& output = *run.values[graph_.outputs[i]];
        append(fmt::format("output {}", i), output.value);
        std::ranges::transform(output.gradient, own_part(output_gradients_[i]), output.gradient.begin(),
                               std::plus());
      }
      run.tape.rewind();
      for (size_t i = 0; i < inputs_.size(); ++i) {
        append(fmt::format("gradient of input {}", i), run.values[graph_.inputs[i]]->gradient);
      }
      std::ranges::transform(parameter_gradient, run.parameters->gradient, parameter_gradient.begin(),
                             std::plus());
    }
    results["gradient of the parameters"] = parameter_gradient;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      Values& output = results[fmt::format("output {}", i)];
      output = masked(graph_.outputs[i], output);
    }
    return results;
  }

  const Twin& twin_;
  const Graph& graph_;
  Samples samples_;
  Network network_;
  std::vector<float> parameters_;
  std::vector<std::vector<reference::Domain>> domains_;  // of each sample and level
  std::vector<Values> inputs_;
  std::vector<Values> output_gradients_;
};

// In bf16 too, so the graph must have no rectifier, whose kink rounding would carry units across.
void check_on_every_backend(const Twin& twin, const Samples& samples = {}) {
  Random random{4};
  const GraphTrial trial(twin, samples, random);
  for (const auto& backend : every_backend()) {
    for (const Element element : {Element::fp32, Element::bf16}) {
      INFO(backend->name(), ", ", name_of(element));
      if (backend->computes_in(element)) trial.check_training(*backend, element);
    }
  }
}

NodeId small_cycle(Twin& twin, NodeId x) {
  const int width = twin.graph[x].shape.channels;
  const NodeId coarse = twin.convolve(twin.restriction(x), twin.stencil(width, width));
  return twin.add(twin.prolongation(twin.activate(coarse, Activation::tanh)), x);
}

Twin random_twin(Random& random) {
  ModelConfig model{.architecture = random.pick({Architecture::gcn, Architecture::multigrid}),
                    .weights = random.pick({Weights::shared, Weights::axis, Weights::direction}),
                    .self = random.pick({SelfTerm::none, SelfTerm::loop, SelfTerm::root}),
                    .norm = random.pick({Norm::symmetric, Norm::relation, Norm::none})};
  for (Boundary& boundary : model.boundary)
    boundary = random.chance(0.2) ? Boundary::periodic : Boundary::open;
  for (int level = 0; level < 2; ++level) {
    for (int& factor : model.coarsening.emplace_back()) factor = random.pick({1, 2, 2});
  }
  Twin twin(model);
  const Graph& graph = twin.graph;
  NodeId x = twin.input(random.pick({3, 9}));
  if (random.chance(0.3)) x = twin.add(x, twin.input(graph[x].shape.channels));
  const NodeId trunk = x;
  for (int step = 2 + random.below(22); step > 0; --step) {
    if (random.chance(0.2)) x = trunk + random.below(graph.size() - trunk);
    const NodeShape shape = graph[x].shape;
    std::vector<NodeId> alike;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].shape == shape) alike.push_back(id);
    }
    const int kind = random.below(10);
    if (kind < 3) {
      const auto used = std::ranges::find(graph.layers, shape.channels, &Layer::inputs);
      const int outputs = random.pick({2, 3, 9});
      const Layer layer = used != graph.layers.end() && random.chance(0.4) ? *used
                          : random.chance(0.3) ? twin.pointwise(shape.channels, outputs)
                                               : twin.stencil(shape.channels, outputs);
      x = twin.convolve(x, layer, layer.is_pointwise() ? 1 : random.pick({1, 1, 3}),
                        layer.narrows() && random.chance(0.5) ? Order::multiply : Order::gather);
    } else if (kind < 5) {
      x = twin.activate(
          x, random.pick({Activation::relu, Activation::leaky_relu, Activation::tanh, Activation::gelu}));
    } else if (kind < 7) {
      x = twin.add(x, alike[random.below(static_cast<int>(alike.size()))]);
    } else if (kind < 8) {
      x = twin.drop(x);
    } else {
      x = shape.level == 2 || (shape.level == 1 && random.chance(0.5)) ? twin.prolongation(x)
                                                                       : twin.restriction(x);
    }
  }
  twin.graph.outputs = {x};
  while (random.chance(0.5)) twin.graph.outputs.push_back(random.below(graph.size()));
  return twin;
}

}  // namespace

TEST_CASE("a graph may have several heads" * doctest::test_suite("backend")) {
  Twin twin({.coarsening = {{2, 1, 2}}});
  const NodeId trunk = twin.activate(twin.convolve(twin.input(3), twin.stencil(3, 20)), Activation::gelu);
  const NodeId classes = twin.convolve(trunk, twin.pointwise(20, 4));
  const NodeId coarse = twin.convolve(twin.restriction(trunk), twin.stencil(20, 2));
  twin.graph.outputs = {classes, coarse, trunk};
  check_on_every_backend(twin);
}

TEST_CASE("a layer may be used several times" * doctest::test_suite("backend")) {
  Twin twin({.self = SelfTerm::root});
  const Layer widening = twin.stencil(2, 8);
  const Layer narrowing = twin.stencil(8, 2);
  NodeId state = twin.input(2);
  for (int step = 0; step < 3; ++step) {
    const NodeId hidden = twin.activate(twin.convolve(state, widening), Activation::tanh);
    state = twin.add(twin.convolve(hidden, narrowing), state);
    twin.graph.outputs.push_back(state);
  }
  check_on_every_backend(twin);
}

TEST_CASE("the input has a gradient, and is not overwritten" * doctest::test_suite("backend")) {
  Twin twin({.weights = Weights::direction});
  twin.graph.outputs = {twin.convolve(twin.input(5), twin.stencil(5, 7), 2)};
  check_on_every_backend(twin);
}

TEST_CASE("a batch gives what its samples give one by one" * doctest::test_suite("backend")) {
  for (const Boundary boundary : {Boundary::open, Boundary::periodic}) {
    Twin twin({.coarsening = {{2, 2, 1}}, .boundary = {boundary}});
    const NodeId hidden = small_cycle(twin, twin.convolve(twin.input(3), twin.stencil(3, 8), 2));
    twin.graph.outputs = {twin.convolve(twin.drop(hidden), twin.stencil(8, 2))};
    for (const int planes : {1, 5}) check_on_every_backend(twin, {{planes, 3, 4}, 3, planes > 1});
  }
}

TEST_CASE("random graphs match the reference" * doctest::test_suite("backend")) {
  const std::unique_ptr<Backend> backend = std::move(every_backend().back());
  for (uint64_t seed = 0; seed < (backend->shares_host_memory() ? 300U : 6U); ++seed) {
    INFO("seed ", seed);
    Random random{seed};
    const Twin twin = random_twin(random);
    std::string listing;
    for (const Node& node : twin.graph.nodes) {
      listing += fmt::format("{} of {}; ", node.kind->name(), fmt::join(node.inputs, " and "));
    }
    INFO(listing);
    const Samples samples{{1 + random.below(14), 1 + random.below(12), random.pick({1, 3, 6})},
                          random.pick({1, 1, 2}),
                          random.chance(0.5),
                          false};
    const GraphTrial trial(twin, samples, random);
    trial.check_training(*backend, Element::fp32);
    Box box{.extent = {1, 1, 1}};
    for (int axis = 0; axis < 3; ++axis) box.origin[axis] = random.below(samples.extent[axis]);
    trial.check_trimmed(*backend, box);
  }
}

TEST_CASE("a graph with more windows than a sample holds is trimmed on whole grids") {
  Twin twin({.coarsening = {{2, 2, 2}}});
  NodeId x = twin.input(2);
  for (int cycle = 0; cycle < kMostGrids; ++cycle) x = small_cycle(twin, x);
  twin.graph.outputs = {x};
  Random random{5};
  GraphTrial(twin, {{9, 8, 3}}, random).check_trimmed(*best_cpu(), {{4, 2, 0}, {2, 2, 2}});
}

}  // namespace ag::test
