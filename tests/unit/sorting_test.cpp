#include "data/sorting.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace ag {

TEST_CASE("sort_numbers orders as std::sort does") {
  Random random{1};
  for (int round = 0; round < 200; ++round) {
    std::vector<double> values(round % 50 * 7);
    for (double& value : values) {
      const double drawn = random.uniform(round % 2 == 0 ? -9 : 0, 9);
      const std::array kinds{drawn, std::round(drawn), double{static_cast<float>(drawn)},
                             std::ldexp(drawn, static_cast<int>(random.uniform(-1100, 1100))), -3.0};
      value = kinds.at(round % kinds.size());
    }
    std::vector<double> expected = values;
    std::ranges::sort(expected);
    sort_numbers(values);
    CHECK(values == expected);
  }
}

}  // namespace ag
