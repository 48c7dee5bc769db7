// Which way a file's axes run. A model's weights tell an axis's two ends apart, so it must see every file run
// the way that its training data did.
#pragma once

#include "data/block.h"
#include "data/field.h"

namespace ag {

struct FileDirections {
  static auto fields(auto& self) { return std::tie(self.along, self.is_anatomical); }

  // Of z, y and x. An axis has none unless the file gives it ordered coordinates, or is anatomical.
  std::array<std::optional<Direction>, 3> along;

  // Whether it is known how the volume lies in a body. An axis then ascends if it runs as the model sees it.
  bool is_anatomical = false;
};

// The axes that must be reversed for the file to run as `wanted`, which is data.direction.
AxisFlags axes_against(const FileDirections& file, const std::optional<Directions>& wanted);

// Reverses those of a file's fields that store an axis in the opposite order to the first field with
// coordinates along it. Refuses fields that lie at different positions. Returns the way that all then run.
std::optional<Direction> align(std::span<Field* const> fields, char axis);

}  // namespace ag
