#include "data/orientation.h"

namespace ag {

AxisFlags axes_against(const FileDirections& file, const std::optional<Directions>& wanted) {
  AxisFlags against{};
  for (int axis = 0; wanted && axis < 3; ++axis) against[axis] = file[axis] && file[axis] != (*wanted)[axis];
  return against;
}

std::optional<Direction> align(std::span<Field* const> fields, char axis) {
  const Coordinate* first = nullptr;
  for (Field* field : fields) {
    const Coordinate* own = field->coordinate(axis);
    if (!own || !own->direction()) continue;
    if (!first) first = own;
    if (own->runs_against(*first)) field->reverse(axis);
  }
  return first ? first->direction() : std::nullopt;
}

}  // namespace ag
