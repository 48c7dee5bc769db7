// Counts what a target holds, before it is known whether that is labels, object ids, flags or a quantity.
#pragma once

#include "data/volume.h"

namespace ag {

struct Census {
  // How far scaling may have moved a label. Stored in 8 bits, labels up to 50 stay within this.
  static constexpr double kNearlyWhole = 0.1;

  struct Tally {
    double near = 0;   // values within kNearlyWhole
    double exact = 0;  // those of them that are off by float rounding at most
  };

  Census& operator+=(const Census& other);

  double count() const;
  bool is_exact() const { return std::isnan(inexact); }
  double commonest() const;  // of `wholes`, which must not be empty

  // By whole number. Of very many, it keeps a few thousand, with the lowest and the highest.
  std::map<double, Tally> wholes;
  double between = 0;    // values that are near none
  double inexact = NAN;  // the value that is farthest from a whole number, unless all are exact

  // The rest is for a target of several channels.
  std::vector<double> flag_values;  // what each channel holds besides 0; NaN if that is several values
  std::vector<double> hot;          // the voxels at which each channel is set
  double unset = 0;                 // voxels at which none is
  double overlapping = 0;           // and several are
  // Along z, y, x and the channels: the pairs of neighbouring values, and those that differ.
  std::array<double, 4> pairs{};
  std::array<double, 4> changes{};
};

struct TargetCensus {
  Census all;
  std::vector<std::pair<std::string, Census>> files;  // with the target's place
};

// Of the parts within `most_voxels`. It leaves out data.ignore_label.
TargetCensus take_census(std::span<const Volume> volumes, const DataConfig& data, int64_t most_voxels);

}  // namespace ag
