#include "metrics/sparse_counts.h"

#include <algorithm>

#include "base/leb128.h"

namespace ag {

void SparseCounts::append(const Cell& cell) {
  append_leb128(bytes_, cell.index - last_index_);
  append_leb128(bytes_, cell.count);
  last_index_ = cell.index;
}

std::vector<SparseCounts::Cell> SparseCounts::cells() const {
  std::vector<Cell> all;
  const char* next = bytes_.data();
  for (size_t index = 0; next != bytes_.data() + bytes_.size();) {
    index += read_leb128(next);
    all.push_back({index, read_leb128(next)});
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
