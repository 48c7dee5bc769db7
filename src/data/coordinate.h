#pragma once

#include "config/config.h"
#include "storage/array_source.h"

namespace ag {

// The positions along one of a dataset's dimensions, such as a NetCDF coordinate variable gives.
class Coordinate {
 public:
  // Nothing if the file gives no positions.
  static std::optional<Coordinate> of(const storage::ArraySource& dataset, size_t dimension);

  const storage::Dimension& dimension() const { return dimension_; }
  const storage::ArraySource& scale() const { return *dimension_.scale; }
  const std::string& units() const { return units_; }

  // Unpacked, and NaN where missing.
  const std::vector<double>& positions() const { return positions_; }

  // Zero unless all steps are the same, to within what rounding the positions would explain.
  double even_step() const;

  // Whether the positions have no unit, and only count the entries.
  bool is_index() const { return is_index_; }

  // The way that the stored order runs in space or time, unless the positions are unordered or only one. A
  // vertical axis ascends if it runs upward, so depths or pressures that grow descend.
  std::optional<Direction> direction() const;

  // Whether two datasets store the same axis in opposite orders.
  bool runs_against(const Coordinate& other) const;

 private:
  Coordinate(storage::Dimension dimension, int64_t length);

  storage::Dimension dimension_;
  std::string units_;
  std::vector<double> positions_;
  int trend_;   // 1 if the numbers rise, -1 if they fall, and else 0
  int upward_;  // 1 if larger numbers are known to lie higher, -1 if lower, and else 0
  bool is_index_;
};

}  // namespace ag
