#include "data/anatomy.h"

namespace ag {

std::optional<storage::Affine> affine_along(const storage::ArraySource& array, std::string_view letters,
                                            std::string_view wanted) {
  const std::optional<storage::Affine> own = array.affine();
  if (!own) return {};
  const std::vector<storage::AxisTags::Tag> tags = array.axis_tags().tags;
  std::string indexed;  // the letters of the affine's own indices
  for (size_t d = tags.size(); d-- > 0;) {
    if (tags[d].name != "x" && tags[d].name != "y" && tags[d].name != "z") continue;
    const bool is_wanted = wanted.find(letters[d]) != std::string::npos;
    if (!is_wanted && array.shape()[d] > 1) return {};
    indexed += is_wanted ? letters[d] : ' ';
  }
  indexed.resize(3, ' ');
  storage::Affine affine = *own;
  for (int i = 0; i < 3; ++i) {
    if (indexed.find(wanted[i]) == std::string::npos) {
      const size_t dimension = letters.find(wanted[i]);
      if (dimension != std::string::npos && array.shape()[dimension] > 1) return {};
      indexed[indexed.find(' ')] = wanted[i];
    }
    affine.steps[i] = own->steps[indexed.find(wanted[i])];
  }
  return affine;
}

std::string stated_orientation(const storage::ArraySource& array, std::string_view letters) {
  const std::optional<storage::Affine> affine = affine_along(array, letters, "xyz");
  return affine && affine->is_anatomical ? storage::orientation_code(*affine) : "";
}

Turn turn_between(std::string_view orientation, std::string_view wanted) {
  Turn turn;
  for (int axis = 0; axis < 3; ++axis) {
    const char side = wanted[2 - axis];
    const size_t own = orientation.find_first_of(kBodySides.substr(kBodySides.find(side) / 2 * 2, 2));
    turn.axes[axis] = "xyz"[own];
    turn.reversed[axis] = orientation[own] != side;
  }
  return turn;
}

Turn lying_flat(Turn turn, const Extent& extent) {
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[std::string_view("zyx").find(turn.axes[axis])] > 1) continue;
    std::rotate(turn.axes.begin(), turn.axes.begin() + axis, turn.axes.begin() + axis + 1);
    std::rotate(turn.reversed.begin(), turn.reversed.begin() + axis, turn.reversed.begin() + axis + 1);
    break;
  }
  return turn;
}

}  // namespace ag
