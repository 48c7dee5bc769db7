#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

namespace ag {

// A bounded, uniform sample of voxels' true and predicted values: those with the lowest hashes. So it is the
// same in whatever order and in whatever pieces they come.
class PairSample {
 public:
  struct Pair {
    uint64_t hash;
    double truth;
    double predicted;
  };

  static auto fields(auto& self) { return std::tie(self.threshold_, self.pairs_); }

  void offer(const Pair& pair) {
    if (pair.hash >= threshold_ || std::isnan(pair.truth)) return;
    pairs_.push_back(pair);
    while (pairs_.size() > kMostPairs) lower_threshold(threshold_ / 2);
  }

  PairSample& operator+=(const PairSample& other) {
    if (other.threshold_ < threshold_) lower_threshold(other.threshold_);
    for (const Pair& pair : other.pairs_) offer(pair);
    return *this;
  }

  std::span<const Pair> pairs() const { return pairs_; }

 private:
  static constexpr size_t kMostPairs = 40000;

  void lower_threshold(uint64_t threshold) {
    threshold_ = threshold;
    std::erase_if(pairs_, [&](const Pair& pair) { return pair.hash >= threshold_; });
  }

  uint64_t threshold_ = UINT64_MAX;
  std::vector<Pair> pairs_;
};

}  // namespace ag
