#include "metrics/length_unit.h"

#include <fmt/format.h>

#include "render/table.h"

namespace ag {

LengthUnit length_unit_of(const Volume& volume, const DataConfig& data) {
  return data.spacing ? LengthUnit::spacing : volume.spacing ? LengthUnit::micrometres : LengthUnit::voxels;
}

std::string unit_name(LengthUnit unit) {
  return std::array{"", "voxels", "um", "data.spacing"}.at(static_cast<size_t>(unit));
}

std::string format_length(double length, LengthUnit unit) {
  std::string_view suffix = unit == LengthUnit::spacing ? "spacing units" : "voxels";
  if (unit == LengthUnit::micrometres) {
    constexpr std::array kMetric{"nm", "um", "mm", "m", "km"};
    size_t step = length > 0 && length < 1 ? 0 : 1;
    if (step == 0) length *= 1000;
    for (; length >= 1000 && step + 1 < kMetric.size(); ++step) length /= 1000;
    suffix = kMetric.at(step);
  }
  return fmt::format("{} {}", length < 1000 ? format_score(length) : fmt::format("{:.0f}", length), suffix);
}

}  // namespace ag
