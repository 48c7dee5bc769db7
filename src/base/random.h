// Seeded draws for host code. The standard distributions differ between libraries, so they are not used.
#pragma once

#include <cmath>
#include <initializer_list>
#include <numbers>
#include <numeric>
#include <vector>

#include "kernels/math/random.h"

namespace ag {

class Random {
 public:
  // Each list of numbers, such as {seed, purpose, step}, starts an independent stream.
  Random(std::initializer_list<uint64_t> name) {
    for (const uint64_t part : name) key_ = math::derive_key(key_, part);
  }

  uint64_t bits() { return math::derive_key(key_, counter_++); }
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  bool chance(double probability) { return uniform() < probability; }

  template <class Integer>
  Integer below(Integer count) {
    return static_cast<Integer>(bits() % static_cast<uint64_t>(count));
  }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  std::vector<size_t> permutation(size_t count) {
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = count; i > 1; --i) std::swap(order[i - 1], order[below(i)]);
    return order;
  }

 private:
  uint64_t key_ = 0;
  uint64_t counter_ = 0;
};

}  // namespace ag
