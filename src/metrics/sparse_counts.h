// A table of counts that stores only those that are not zero, in a few bytes each. A confusion matrix is kept
// for every volume, and with many classes nearly all of its cells are empty.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace ag {

class SparseCounts {
 public:
  struct Cell {
    size_t index;
    uint64_t count;
  };

  static auto fields(auto& self) { return std::tie(self.bytes_, self.last_index_); }

  SparseCounts() = default;

  // From whole numbers.
  template <class Number>
  explicit SparseCounts(const std::vector<Number>& dense) {
    for (size_t index = 0; index < dense.size(); ++index) {
      if (dense[index] > 0) append({index, static_cast<uint64_t>(dense[index])});
    }
  }

  SparseCounts& operator+=(const SparseCounts& other);

  // By rising index.
  std::vector<Cell> cells() const;

  void add_to(std::span<double> dense) const;

 private:
  void append(const Cell& cell);

  std::string bytes_;  // each cell's step from the index before, and its count, as LEB128 numbers
  size_t last_index_ = 0;
};

}  // namespace ag
