#include "data/orientation.h"

#include "base/error.h"
#include "base/units.h"

namespace ag {
namespace {

// Fields are paired voxel by voxel, so their positions must agree. Staggered grids are half a step apart, and
// pass. Positions in different units, or in none, cannot be compared.
void require_same_positions(const Field& first, const Field& field, char axis) {
  const Coordinate& wanted = *first.coordinate(axis);
  const Coordinate& own = *field.coordinate(axis);
  const std::vector<double>& positions = wanted.positions();
  const bool wraps = is_longitude_unit(wanted.units()) && is_longitude_unit(own.units());
  const bool are_comparable = wraps || (!own.units().empty() && own.units() == wanted.units());
  if (!are_comparable || positions.size() < 2 || own.positions().size() != positions.size()) return;
  const auto distance = [&](double a, double b) {
    // Heights and depths differ in their sign.
    if (axis == 'z') return std::min(std::abs(a - b), std::abs(a + b));
    return std::abs(wraps ? std::remainder(a - b, 360) : a - b);
  };
  const size_t last = positions.size() - 1;
  const bool reversed = own.runs_against(wanted);
  for (size_t i = 0; i <= last; ++i) {
    const double position = own.positions()[reversed ? last - i : i];
    const double step = std::max(distance(positions[i], positions[i > 0 ? i - 1 : 1]),
                                 distance(positions[i], positions[i < last ? i + 1 : last - 1]));
    if (step > 0 && distance(position, positions[i]) > 0.75 * step) {
      refuse(
          "{}: along {} it has the position {:.7g} where {} has {:.7g}; store both on the same grid, in the "
          "same order",
          field.place(), axis, position, first.place(), positions[i]);
    }
  }
}

}  // namespace

AxisFlags axes_against(const FileDirections& file, const std::optional<Directions>& wanted) {
  AxisFlags against{};
  for (int axis = 0; (wanted || file.is_anatomical) && axis < 3; ++axis)
    against[axis] = file.along[axis] && file.along[axis] != (wanted ? (*wanted)[axis] : Direction::ascending);
  return against;
}

std::optional<Direction> align(std::span<Field* const> fields, char axis) {
  const Coordinate* first = nullptr;
  const Field* first_placed = nullptr;
  for (Field* field : fields) {
    const Coordinate* own = field->coordinate(axis);
    // A target may well be for another time than its input.
    if (own && first_placed && axis != 't') require_same_positions(*first_placed, *field, axis);
    if (own && !first_placed) first_placed = field;
    if (!own || !own->direction()) continue;
    if (!first) first = own;
    if (own->runs_against(*first)) field->reverse(axis);
  }
  return first ? first->direction() : std::nullopt;
}

}  // namespace ag
