#include <numeric>

#include "compile/loading.h"
#include "compile/training.h"
#include "device/feeder.h"
#include "selftest/trial.h"
#include "support.h"

namespace ag::test {

// The kernels' gradient along a random direction, against central differences of the reference's loss in
// fp64.
TEST_CASE("gradients match finite differences") {
  const auto cpu = best_cpu();
  Random random{2};
  for (const selftest::Case& tried : selftest::case_table(2, 1)) {
    if (voxel_count(tried.extent) * tried.inputs > 5000) continue;
    INFO(tried.describe());
    const selftest::Trial trial(tried);
    const selftest::Results results = trial.run(*cpu, Element::fp32);
    const Network network(tried.config.model, tried.inputs, tried.outputs);
    for (size_t i = 0; const Layer& layer : network.layers()) {
      const reference::Values& gradient = results.at("gradient of layer " + std::to_string(i++));
      reference::Values direction(layer.weight_count() + (network.config().bias ? layer.outputs : 0));
      std::ranges::generate(direction, [&] { return random.normal(); });
      const auto loss_at = [&](double distance) {
        reference::Problem moved = trial.problem();
        for (size_t k = 0; k < direction.size(); ++k) {
          moved.parameters[layer.weight_offset + k] += distance * direction[k];
        }
        return reference::solve(moved).loss;
      };
      constexpr double kDistance = 1e-8;
      const double slope = (loss_at(kDistance) - loss_at(-kDistance)) / (2 * kDistance);
      const double length =
          std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
      CHECK(std::abs(std::inner_product(direction.begin(), direction.end(), gradient.begin(), 0.0) - slope) <=
            2e-5 * length + 1e-6);
    }
  }
}

// For a linear layer A without bias, <A x, y> = <x, A^T y>, where A^T is the backward kernel.
TEST_CASE("the backward kernel is the adjoint of the forward kernel" * doctest::test_suite("backend")) {
  Random random{3};
  for (const auto& backend : every_backend()) {
    for (selftest::Case tried : selftest::case_table(3, 1)) {
      for (const Boundary boundary : {Boundary::open, Boundary::periodic}) {
        ModelConfig& model = tried.config.model;
        model.architecture = Architecture::gcn;
        model.channels.clear();
        model.coarsening.clear();
        model.taps.clear();
        model.stem = {1, 1, 1};
        model.boundary.fill(boundary);
        tried.config.train.loss = LossKind::mse;
        INFO(backend->name(), ": ", tried.describe());
        Block volume = random_block(tried, random);
        std::ranges::replace_if(
            volume.target.values, [](float value) { return std::isnan(value); }, 0.0F);

        Runtime runtime(*backend, Network(model, tried.inputs, tried.outputs), Element::fp32);
        runtime.write(runtime.weights(), runtime.network().initial_parameters(1));
        Plan plan(runtime, capacity_for(tried, volume.extent), runtime.weights(),
                  Purpose::training_with_input_gradients);
        const Tensor y{runtime.workspace().keep<float>(padded_count(volume.voxels()) * volume.target.pitch),
                       tried.outputs, volume.target.pitch};
        runtime.write(y, volume.target.values);
        Tensor output = plan.forward({add_crop(plan, 0).input}).front().values;
        Tensor input_gradient = plan.backward({y}, runtime.keep_parameters()).front();
        Feeder feeder(runtime, volume.voxels(), tried.outputs);
        const Box all{.extent = volume.extent};
        runtime.set_sample(
            feeder.sample(volume, {}, Tile{.window = all, .periodic = model.periodic(), .kept = all}));
        plan.compile({&output, &input_gradient})();

        const auto dot = [&](const Tensor& computed, const Channels& given) {
          const std::vector<float> values = runtime.download(computed.floats(), std::ssize(given.values));
          return std::inner_product(values.begin(), values.end(), given.values.begin(), 0.0);
        };
        const double size = std::sqrt(static_cast<double>(volume.target.values.size()));
        CHECK(std::abs(dot(output, volume.target) - dot(input_gradient, volume.input)) <= 1e-5 * size);
      }
    }
  }
}

}  // namespace ag::test
