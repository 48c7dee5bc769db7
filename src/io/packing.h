#pragma once

#include <algorithm>

#include "io/dataset.h"

namespace ag::io {

// NetCDF's conventions for what a stored number stands for.
struct Packing {
  explicit Packing(const Dataset& dataset);

  bool is_plain() const { return missing.empty() && scale == 1 && offset == 0; }

  // NaN for a missing value.
  double unpack(double stored) const {
    return std::ranges::find(missing, stored) != missing.end() ? NAN : stored * scale + offset;
  }

  // "x 0.5 + 100, missing -999", or nothing.
  std::string describe() const;

  Number number;  // what the stored bits are
  std::vector<double> missing;
  double scale = 1;
  double offset = 0;
};

}  // namespace ag::io
