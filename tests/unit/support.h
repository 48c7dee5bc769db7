#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>

#include "base/random.h"
#include "compile/network.h"
#include "data/volume.h"
#include "device/device.h"
#include "kernels/cpu/cpu_backend.h"
#include "selftest/cases.h"

namespace ag::test {

inline std::unique_ptr<Backend> best_cpu(int threads = 2) {
  return cpu::make_backend(threads, cpu::instruction_sets().front());
}

inline std::string tested_device = "cpu";

// What the tests of the suite "backend" run on.
inline std::vector<std::unique_ptr<Backend>> every_backend() {
  return all_backends({.device = tested_device, .threads = 2});
}

inline Capacity capacity_for(const selftest::Case& tried, const Extent& extent) {
  return Network(tried.config.model, tried.inputs, tried.outputs).capacity({&extent, 1});
}

inline Block random_block(const selftest::Case& tried, Random& random) {
  const int64_t voxels = voxel_count(tried.extent);
  const bool classify = tried.config.head() == Head::softmax;
  Block volume{.extent = tried.extent,
               .input = {voxels, tried.inputs},
               .target = {voxels, classify ? 1 : tried.outputs}};
  for (int64_t v = 0; v < voxels; ++v) {
    if (tried.masked) volume.mask.push_back(random.chance(0.8) ? 1 : 0);
    if (volume.exists(v)) std::generate_n(volume.input.at(v), tried.inputs, [&] { return random.normal(); });
    std::generate_n(volume.target.at(v), volume.target.count, [&] {
      return !volume.exists(v) ? NAN : classify ? random.below(tried.outputs) : random.normal();
    });
  }
  return volume;
}

template <class A, class B>
double largest_difference(const A& a, const B& b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(static_cast<double>(a[i]) - static_cast<double>(b[i]));
    if (std::isnan(difference)) return INFINITY;
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace ag::test
