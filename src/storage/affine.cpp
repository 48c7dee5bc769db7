#include "storage/affine.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "storage/vectors.h"

namespace ag::storage {

Point Affine::position(const Point& index) const {
  Point point = origin;
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i) point[axis] += index[i] * steps[i][axis];
  }
  return point;
}

double Affine::step_length(int index) const {
  return std::hypot(steps[index][0], steps[index][1], steps[index][2]);
}

bool Affine::is_sound() const {
  const double volume = determinant_of(steps);
  return std::isfinite(volume + origin[0] + origin[1] + origin[2]) &&
         std::abs(volume) > 1e-6 * step_length(0) * step_length(1) * step_length(2);
}

Affine Affine::with_xy_negated() const {
  Affine other = *this;
  for (int axis = 0; axis < 2; ++axis) {
    // Subtracting leaves no negative zero, which a header of text would show.
    for (Point& step : other.steps) step[axis] = 0 - step[axis];
    other.origin[axis] = 0 - origin[axis];
  }
  return other;
}

Affine Affine::in_unit(double unit_micrometres) const {
  Affine other = *this;
  other.micrometres = unit_micrometres;
  for (int axis = 0; axis < 3; ++axis) {
    for (Point& step : other.steps) step[axis] *= micrometres / unit_micrometres;
    other.origin[axis] *= micrometres / unit_micrometres;
  }
  return other;
}

// The index and the side that agree best are paired first. Cosines are rounded, so that at 45 degrees the
// choice falls to the directions themselves, and not to rounding errors or the order of storage.
std::string orientation_code(const Affine& affine) {
  constexpr double kCosineSteps = 1e4;
  std::vector<std::tuple<double, int, Point, int>> pairs;
  for (int index = 0; index < 3; ++index) {
    for (int axis = 0; axis < 3; ++axis) {
      const Point& step = affine.steps[index];
      const double scale = std::copysign(kCosineSteps, step[axis]) / affine.step_length(index);
      const Point cosines{std::round(step[0] * scale), std::round(step[1] * scale),
                          std::round(step[2] * scale)};
      pairs.emplace_back(-cosines[axis], axis, cosines, index);
    }
  }
  std::ranges::sort(pairs);
  std::string code(3, ' ');
  std::array<bool, 3> is_taken{};
  for (const auto& [misfit, axis, cosines, index] : pairs) {
    if (is_taken[axis] || code[index] != ' ') continue;
    is_taken[axis] = true;
    code[index] = affine.steps[index][axis] < 0 ? "LPI"[axis] : "RAS"[axis];
  }
  return code;
}

}  // namespace ag::storage
