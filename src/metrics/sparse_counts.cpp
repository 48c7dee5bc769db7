#include "metrics/sparse_counts.h"

#include <algorithm>

namespace ag {
namespace {

// A byte holds seven bits of a number, and its top bit says that more follow.
constexpr unsigned kMoreBytes = 128;

}  // namespace

void SparseCounts::append(const Cell& cell) {
  for (uint64_t number : {uint64_t{cell.index - last_index_}, cell.count}) {
    for (; number >= kMoreBytes; number /= kMoreBytes)
      bytes_ += static_cast<char>(number % kMoreBytes + kMoreBytes);
    bytes_ += static_cast<char>(number);
  }
  last_index_ = cell.index;
}

std::vector<SparseCounts::Cell> SparseCounts::cells() const {
  auto next = bytes_.begin();
  const auto read_number = [&] {
    for (uint64_t number = 0, place = 1;; place *= kMoreBytes) {
      const auto byte = static_cast<unsigned char>(*next++);
      number += byte % kMoreBytes * place;
      if (byte < kMoreBytes) return number;
    }
  };
  std::vector<Cell> all;
  for (size_t index = 0; next != bytes_.end();) {
    index += read_number();
    all.push_back({index, read_number()});
  }
  return all;
}

SparseCounts& SparseCounts::operator+=(const SparseCounts& other) {
  std::vector<Cell> both;
  std::ranges::merge(cells(), other.cells(), std::back_inserter(both), {}, &Cell::index, &Cell::index);
  *this = {};
  for (size_t i = 0; i < both.size(); ++i) {
    Cell sum = both[i];
    if (i + 1 < both.size() && both[i + 1].index == sum.index) sum.count += both[++i].count;
    append(sum);
  }
  bytes_.shrink_to_fit();
  return *this;
}

void SparseCounts::add_to(std::span<double> dense) const {
  for (const auto& [index, count] : cells()) dense[index] += static_cast<double>(count);
}

}  // namespace ag
