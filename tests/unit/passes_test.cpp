// What the passes save, which the tests of results cannot see.
#include "compile/dry_run.h"
#include "compile/fuse.h"
#include "compile/inference.h"
#include "compile/training.h"
#include "support.h"
#include "twin.h"

namespace ag::test {
namespace {

std::vector<std::string> kernel_names(const Network& network, Purpose purpose) {
  const Graph graph = network.graph_for(purpose).graph;
  std::vector<std::string> names;
  for (const FusedKernel& kernel : fuse(graph).kernels) {
    std::string& name = names.emplace_back(kernel.main ? graph[*kernel.main].kind->name() : "copy");
    for (const NodeId stage : kernel.epilogue) name += ", " + graph[stage].kind->name();
  }
  return names;
}

}  // namespace

TEST_CASE("a residual layer with dropout is one kernel each way") {
  const Network network({.channels = {8, 8}, .residual = true, .dropout = 0.1}, 2, 8);
  CHECK(kernel_names(network, Purpose::training) ==
        std::vector<std::string>{"stencil, relu, dropout", "stencil, relu, add, dropout", "stencil",
                                 "stencil backward, dropout, relu backward",
                                 "stencil backward, dropout, add, relu backward", "stencil backward"});
  CHECK(kernel_names(network, Purpose::inference) ==
        std::vector<std::string>{"stencil, relu", "stencil, relu, add", "stencil"});
}

TEST_CASE("a deep stack needs two hidden tensors to predict, and one a layer to train") {
  constexpr int kLayers = 12;
  constexpr int kWidth = 64;
  const Extent extent{96, 96, 96};
  Config config;
  config.model.channels.assign(kLayers, kWidth);
  const Network network(config.model, 1, 2);
  const Capacity capacity = network.capacity({&extent, 1});
  const auto hidden_tensors = [&](const std::function<void(Runtime&)>& build) {
    return dry_run(network, Element::fp32, build).bytes / (voxel_count(extent) * kWidth * sizeof(float));
  };
  CHECK(hidden_tensors([&](Runtime& runtime) { Prediction(runtime, capacity, {Head::softmax}); }) == 2);
  CHECK(hidden_tensors([&](Runtime& runtime) { Training(runtime, capacity, config); }) == kLayers);
}

TEST_CASE("a node whose inputs do not fit is refused") {
  Twin twin({.coarsening = {{2, 2, 2}}});
  const NodeId x = twin.input(3);
  const NodeId coarse = twin.restriction(x);
  CHECK_THROWS_AS(twin.add(x, coarse), std::invalid_argument);
  CHECK_THROWS_AS(twin.convolve(x, twin.stencil(4, 4)), std::invalid_argument);
  CHECK_THROWS_AS(twin.graph.add(nodes::Prolong({2, 2, 2}), {x}), std::invalid_argument);
  CHECK_THROWS_AS(twin.graph.add(nodes::Prolong({1, 2, 2}), {coarse}), std::invalid_argument);
}

}  // namespace ag::test
