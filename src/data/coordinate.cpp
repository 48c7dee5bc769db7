#include "data/coordinate.h"

#include "base/text.h"
#include "base/units.h"
#include "storage/array_reader.h"

namespace ag {
namespace {

std::vector<double> read_positions(const std::shared_ptr<const storage::ArraySource>& scale, int64_t length) {
  std::vector<double> positions(length, NAN);
  storage::BlockCache cache(0);
  storage::ArrayReader(scale, cache).read({{0}, scale->shape()}, positions.data(), {1});
  return positions;
}

// Longitudes may pass from 359 to 0, or from 179 to -180, without turning round.
int trend_of(std::vector<double> positions, bool wraps) {
  std::erase_if(positions, [](double position) { return std::isnan(position); });
  bool rises = false;
  bool falls = false;
  for (size_t i = 1; i < positions.size(); ++i) {
    double step = positions[i] - positions[i - 1];
    if (wraps && std::abs(step) > 180) step = std::remainder(step, 360);
    rises |= step > 0;
    falls |= step < 0;
  }
  return static_cast<int>(rises) - static_cast<int>(falls);
}

int upward_of(const storage::Dimension& dimension, const std::string& units) {
  const storage::ArraySource& scale = *dimension.scale;
  const std::string positive = lower_case(scale.text_attribute("positive"));
  if (positive == "up" || positive == "down") return positive == "up" ? 1 : -1;
  const std::string name = lower_case(dimension.scale_name);
  const std::string standard_name = scale.text_attribute("standard_name");
  return is_pressure_unit(units) || standard_name == "depth" || name.starts_with("depth") ? -1 : 0;
}

// Whether the positions only count the entries, from 0 or 1, in either order.
bool only_counts(const std::vector<double>& positions) {
  const auto uneven = [](double before, double after) { return std::abs(after - before) != 1; };
  const double first = std::min(positions.front(), positions.back());
  return (first == 0 || first == 1) && std::ranges::adjacent_find(positions, uneven) == positions.end();
}

}  // namespace

std::optional<Coordinate> Coordinate::of(const storage::ArraySource& dataset, size_t dimension) {
  storage::Dimension stored = dataset.dimension(dimension);
  if (!stored.has_positions) return {};
  return Coordinate(std::move(stored), dataset.shape()[dimension]);
}

Coordinate::Coordinate(storage::Dimension dimension, int64_t length)
    : dimension_(std::move(dimension)),
      units_(scale().text_attribute("units")),
      positions_(read_positions(dimension_.scale, length)),
      trend_(trend_of(positions_,
                      is_longitude_unit(units_) || lower_case(dimension_.scale_name).starts_with("lon"))),
      upward_(upward_of(dimension_, units_)),
      is_index_(units_.empty() && only_counts(positions_)) {}

double Coordinate::even_step() const {
  if (positions_.size() < 2) return 0;
  const double step = (positions_.back() - positions_.front()) / static_cast<double>(positions_.size() - 1);
  const auto uneven = [&](double before, double after) {
    return !(std::abs(after - before - step) <= 0.01 * std::abs(step));
  };
  return std::ranges::adjacent_find(positions_, uneven) == positions_.end() ? step : 0;
}

std::optional<Direction> Coordinate::direction() const {
  if (trend_ == 0) return {};
  return (trend_ > 0) == (upward_ >= 0) ? Direction::ascending : Direction::descending;
}

bool Coordinate::runs_against(const Coordinate& other) const {
  // A count of rows says nothing of how they lie beside real positions, unless those are the same numbers.
  if (is_index_ != other.is_index_ && !(only_counts(positions_) && only_counts(other.positions_)))
    return false;
  // A file that does not say which way is up is taken to mean what the other does.
  const int senses = upward_ != 0 && other.upward_ != 0 ? upward_ * other.upward_ : 1;
  return trend_ * other.trend_ * senses < 0;
}

}  // namespace ag
