#pragma once

#include "compile/training.h"
#include "device/feeder.h"
#include "support.h"

namespace ag::test {

// A network in training on some volumes.
struct Rig {
  Rig(Backend& backend, const selftest::Case& tried, std::span<const Block> data, const Extent& largest)
      : volumes(data),
        runtime(backend, Network(tried.config.model, tried.inputs, tried.outputs), Element::fp32),
        feeder(runtime, voxel_count(largest), data.front().target.count),
        training(runtime, capacity_for(tried, largest), tried.config) {
    training.start(runtime.network().initial_parameters(5));
  }

  void add(size_t volume, bool opens_batch = true) {
    Sample sample = feeder.sample(volumes[volume], Box{.extent = volumes[volume].extent});
    sample.grids[0].periodic = runtime.network().config().periodic();
    sample.opens_batch = opens_batch;
    training.add_sample(sample);
  }

  std::vector<float> gradient_of(size_t volume) {
    add(volume);
    return runtime.read(training.gradient());
  }

  std::span<const Block> volumes;
  Runtime runtime;
  Feeder feeder;
  Training training;
};

inline selftest::Case busy_case(const Extent& extent) {
  selftest::Case tried{.inputs = 3, .outputs = 5, .extent = extent, .masked = true};
  tried.config.model = {.architecture = Architecture::multigrid,
                        .channels = {8, 24},
                        .depth = 1,
                        .coarsening = {{1, 2, 2}},
                        .self = SelfTerm::root,
                        .dropout = 0.1};
  tried.config.train.optimizer = Optimizer::muon;
  tried.config.train.loss = LossKind::cross_entropy_dice;
  return tried;
}

}  // namespace ag::test
