#include "compile/inference.h"
#include "selftest/guarded_backend.h"
#include "support.h"

namespace ag::test {
namespace {

selftest::Case trimmed_case(Random& random) {
  selftest::Case tried{.inputs = 2, .outputs = 2, .masked = random.chance(0.5)};
  ModelConfig& model = tried.config.model = {.channels = {3, 9, 9},
                                             .self = SelfTerm::root,
                                             .norm = random.pick({Norm::symmetric, Norm::none}),
                                             .dilation = {random.pick({1, 4}), 1, random.pick({1, 2}), 1},
                                             .residual = random.chance(0.5),
                                             .order = {random.pick({Order::gather, Order::multiply})}};
  if (random.chance(0.5)) {
    model = {.architecture = Architecture::multigrid, .channels = {3, 4}, .depth = 1, .norm = model.norm};
    for (int& factor : model.coarsening.emplace_back()) factor = random.pick({1, 2, 2});
  }
  for (Boundary& boundary : model.boundary)
    boundary = random.chance(0.2) ? Boundary::periodic : Boundary::open;
  tried.extent = {1 + random.below(22), 1 + random.below(40), random.pick({1, 3, 13})};
  return tried;
}

}  // namespace

// Every buffer starts as NaN, so a layer that reads what an earlier one left out spoils the result.
TEST_CASE("a trimmed plan gives the whole grid's results on any box" * doctest::test_suite("backend")) {
  const std::unique_ptr<Backend> backend = std::move(every_backend().back());
  Random random{11};
  for (int trial = 0; trial < (backend->shares_host_memory() ? 300 : 8); ++trial) {
    const selftest::Case tried = trimmed_case(random);
    const Block block = random_block(tried, random);
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      box.origin[axis] = random.below(tried.extent[axis]);
      box.extent[axis] = 1 + random.below(std::min(tried.extent[axis] - box.origin[axis], 6));
    }
    const auto results = [&](bool trimmed) {
      selftest::GuardedBackend guarded(*backend);
      Runtime runtime(guarded, Network(tried.config.model, tried.inputs, tried.outputs), Element::fp32);
      runtime.write(runtime.weights(), runtime.network().initial_parameters(1));
      const Sample sample{.volume = {guarded.copy_of(block.input.values), nullptr,
                                     tried.masked ? guarded.copy_of(block.mask) : nullptr, block.extent},
                          .grids = {Grid{block.extent, tried.config.model.periodic(), tried.masked}},
                          .counted = box};
      const Capacity capacity = capacity_of(runtime.network().grids(sample.grid(), box));
      Prediction prediction(runtime, capacity, {.head = Head::linear, .trimmed = trimmed});
      const Box computed = prediction.run(sample);
      std::vector<float> values(voxel_count(box.extent));
      copy_box(prediction.plane(1).data(), computed.extent, within(box, computed), values.data(), box.extent,
               {}, 1);
      CHECK(guarded.intact());
      return values;
    };
    REQUIRE_MESSAGE(largest_difference(results(true), results(false)) < 1e-5, tried.describe());
  }
}

}  // namespace ag::test
