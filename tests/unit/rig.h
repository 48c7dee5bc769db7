#pragma once

#include "engine/feeder.h"
#include "model/training.h"
#include "support.h"

namespace ag::test {

// A network in training on some volumes, which are resident if they fit in `memory`.
struct Rig {
  Rig(Backend& backend, const selftest::Case& tried, std::span<const Volume> data, int64_t capacity,
      size_t memory = SIZE_MAX)
      : volumes(data),
        runtime(backend, Network(tried.config.model, tried.inputs, tried.outputs), Element::fp32),
        feeder(runtime, capacity, data.front().target.count),
        training(runtime, capacity, tried.config.train) {
    feeder.make_resident(data, memory);
    training.start(runtime.network().initial_parameters(5));
  }

  void add(size_t volume, bool opens_batch = true) {
    Sample sample = feeder.sample(volumes[volume], {.extent = volumes[volume].extent});
    sample.opens_batch = opens_batch;
    training.add_sample(sample);
  }

  std::vector<float> gradient_of(size_t volume) {
    add(volume);
    return runtime.read(training.gradient());
  }

  std::span<const Volume> volumes;
  Runtime runtime;
  Feeder feeder;
  Training training;
};

inline selftest::Case busy_case(const Extent& extent) {
  selftest::Case tried{.inputs = 3, .outputs = 5, .extent = extent, .masked = true};
  tried.config.model = {.channels = {24, 24}, .self = SelfTerm::root, .residual = true, .dropout = 0.1};
  return tried;
}

}  // namespace ag::test
