#pragma once

#include "base/parallel.h"
#include "base/ranks.h"

namespace ag {

// Computes body(i) for each i below `count`, and returns all results on all ranks. The ranks take the items
// in turn. A rank with many items gives each to one thread; with few, it takes them one by one, so that
// `body` can use all its threads.
template <class Body>
auto share_out(const Ranks& all, size_t count, const Body& body) {
  std::vector<std::invoke_result_t<Body, size_t>> results(count);
  const int64_t rank = all.rank();
  const int64_t ranks = all.size();
  const int64_t own = (static_cast<int64_t>(count) - rank + ranks - 1) / ranks;
  const auto each = [&](int64_t i) { results[rank + i * ranks] = body(rank + i * ranks); };
  if (own >= 4 * host_threads()) {
    parallel_for(own, each);
  } else {
    for (int64_t i = 0; i < own; ++i) each(i);
  }
  all.complete(results);
  return results;
}

}  // namespace ag
