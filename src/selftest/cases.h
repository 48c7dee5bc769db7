// The one table of cases that every back end must pass.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace ag::selftest {

struct Case {
  Config config;
  int inputs = 1;
  int outputs = 2;
  Extent extent{};
  bool masked = false;
  uint64_t seed = 0;

  std::string describe() const;

  bool has_kinks() const;

  // The same with gelu for a rectifier and Huber for mae, for comparisons in which rounding would carry units
  // across the kink.
  Case smoothed() const;
};

// Every combination of weights, self and norm, and a multigrid model for each loss, `rounds` times over, with
// all else drawn from the seed. Then come each activation with and without skips and dropout, and a few grids
// and widths large enough for many tasks.
std::vector<Case> case_table(uint64_t seed, int rounds);

}  // namespace ag::selftest
