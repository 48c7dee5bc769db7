// The size of a voxel, as TIFF's tags and the programs that add to them state it.
#pragma once

#include <array>
#include <optional>

#include "storage/tiff/pages.h"

namespace ag::storage::tiff {

struct Step {
  bool operator==(const Step&) const = default;

  // 0 unless both its size and its unit are known.
  double micrometres() const;

  double size = 0;   // 0 if it is not stated
  std::string unit;  // as the file spells it
};

struct Calibration {
  bool operator==(const Calibration&) const = default;

  Step z;
  Step y;
  Step x;
  Step t;
  std::array<double, 3> origin{};  // ImageJ's, in voxels along z, y and x
};

// From the resolution tags alone, unless they only say how large a picture is to be printed.
Calibration calibration_of(const Resolution& resolution);

// Nothing unless the whole text is a finite number. A decimal comma is understood.
std::optional<double> number_in(std::string text);

std::string_view trimmed(std::string_view text);

}  // namespace ag::storage::tiff
